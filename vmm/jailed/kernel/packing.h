/* The ways in which Linux's build compresses kernels and modules. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

bool is_packed(struct cursor bytes);
/* Decompresses one stream into an empty buffer, and ignores what follows it. */
bool unpack(struct cursor packed, size_t limit, struct buffer *content, struct error *error);
