/* Answers one message of the FUSE protocol. `answer` stays empty for one that takes none. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

void fuse_serve(struct cursor message, struct buffer *answer);
