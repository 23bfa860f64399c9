#pragma once

#include "lib/base/error.h"

/* Prints one file's part of a patch, by the image's `diff`. A version that is missing is -1. */
bool text_diff_print(const char *path, int before, int now, struct error *error);
