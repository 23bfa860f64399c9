#pragma once

#include "lib/base/heap.h"

/* Reads entries up to the end, as lib/protocol/scan.h has them, and writes the hits. */
bool scan_files(int files, const struct string_list *secrets, int hits, struct error *error);
