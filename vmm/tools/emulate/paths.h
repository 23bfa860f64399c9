/* Which of the machine's paths mean the same inside the emulated host. NULL passes both checks. */
#pragma once

#include "lib/base/error.h"

bool emulated_path_is_visible(const char *path, struct error *error);
/* Whether what is written there reaches the machine. */
bool emulated_path_lasts(const char *path, struct error *error);
