#pragma once

#include <jansson.h>

/* Who has signed how much of it. */
char *signature_words(const json_t *verdict);
