#pragma once

#include "lib/base/error.h"

/* Where the engine wants its log, which may be NULL; and how. */
void reports_go_to(const char *path, const char *format);
/* Says it on stderr, and in that log. */
void report(const char *level, const struct error *error);
