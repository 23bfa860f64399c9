/* Base64, as Basic authentication has it. */
#pragma once

#include "lib/base/buffer.h"

void base64_encode(const void *bytes, size_t size, struct buffer *text);
/* Stops at the first byte that is not a digit, and needs no padding. */
void base64_decode(const char *text, struct buffer *bytes);
