/* The value of --chmod. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Takes an octal mode, or clauses as chmod does; "" changes nothing. False if it is neither. */
bool mode_change(const char *change, mode_t *mode);
