/* A file's data as a converted layer has it: in compressed blocks, just as an image will. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/error.h"
#include "lib/formats/mosaic.h"

/* As in cordon/debian. */
enum { SQUASH_BLOCK_SIZE = 64 << 10 };

/* In a block's size on the disk, as the format spells it. A size of 0 is a block of zeros. */
enum { NOT_COMPRESSED = 1 << 24 };

struct blocks {
    const struct mosaic *layer;
    uint64_t start;
    struct cursor sizes;    /* on the disk, each a u32. A small file has one: its fragment's. */
    uint32_t fragment_size; /* of all the files in that */
};

static inline bool is_small_file(uint64_t size)
{
    return size > 0 && size < SQUASH_BLOCK_SIZE;
}

/* The block at `*start` as it is on the disk, valid until the next call; or NULL. Moves `*start`
 * past it. */
const uint8_t *blocks_read(const struct blocks *blocks, uint64_t *start, uint32_t stored,
                           struct error *error);

/* A small file's whole fragment, decompressed; likewise. */
const uint8_t *blocks_unpack_fragment(const struct blocks *blocks, struct error *error);

bool converted_layer_is_damaged(struct error *error);
