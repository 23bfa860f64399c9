/* What the public suffix list says of a name, with the part that hosting services have added. */
#pragma once

#include <stdbool.h>

/* Whether anybody can get a host beneath this canonical name, at whatever depth. */
bool suffix_is_open_to_anyone(const char *suffix);
