/* Undoing a Content-Encoding, a bounded piece at a time, however much the whole comes to. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

enum { DECODED_PIECE_MAX = 64 * 1024 };

/* NULL unless it is gzip, deflate, br or zstd. */
struct decoder *decoder_new(const char *coding);
/* Takes what it needs from `coded`, and adds at most DECODED_PIECE_MAX bytes to `plain`. Returns
 * NULL, or a phrase for what is wrong. */
const char *decoder_run(struct decoder *decoder, struct buffer *coded, struct buffer *plain);
/* Whether the bytes so far end where a body may. */
bool decoder_is_at_end(const struct decoder *decoder);
void decoder_free(struct decoder *decoder);
