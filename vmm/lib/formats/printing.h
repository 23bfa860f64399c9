/* Each of these writes one line on stdout, at once. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

bool print_line(const char *line, struct error *error);
/* Takes ownership of `value`. */
bool print_json(json_t *value, struct error *error);
/* Whatever else has been printed. */
bool print_flush(struct error *error);
