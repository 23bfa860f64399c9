/* Quantities as people write them. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define TIB (UINT64_C(1) << 40)

/* "512M", "512 MB", "512MiB", "0.5G": every unit is binary. More than 0. */
bool parse_size(const char *text, uint64_t *bytes, struct error *error);
/* "90s", "10 min", "1.5h", "1h30m". More than 0. */
bool parse_duration(const char *text, int64_t *nanoseconds, struct error *error);
