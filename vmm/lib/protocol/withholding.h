/* Keeps certain values out of a stream of bytes, however it is cut into pieces. */
#pragma once

#include <stdint.h>

#include "lib/base/heap.h"

enum { WITHHELD_LENGTH_MIN = 8 }; /* a shorter value turns up in ordinary words by chance */

/* Whether one of the values is in the bytes. `values` may be NULL. */
bool withheld_is_in(const struct string_list *values, const void *bytes, size_t size);
/* How many bytes at their end are the start of one, and so must wait for what follows. Fewer than
 * WITHHELD_LENGTH_MIN never wait, so that nobody's typing is held up. */
size_t withheld_start_at_end(const struct string_list *values, const uint8_t *bytes, size_t size);
