#include "jailed/import/blocks.h"

#include <lz4.h>
#include <string.h>

bool converted_layer_is_damaged(struct error *error)
{
    return fail(
        error,
        "a converted layer is malformed; remove the images that have it, and import them again");
}

const uint8_t *blocks_read(const struct blocks *blocks, uint64_t *start, uint32_t stored,
                           struct error *error)
{
    static uint8_t block[SQUASH_BLOCK_SIZE];
    uint32_t size = stored & ~(uint32_t)NOT_COMPRESSED;
    if (size > sizeof block || !mosaic_read(blocks->layer, block, size, *start)) {
        converted_layer_is_damaged(error);
        return NULL;
    }
    *start += size;
    return block;
}

const uint8_t *blocks_unpack_fragment(const struct blocks *blocks, struct error *error)
{
    static uint8_t fragment[SQUASH_BLOCK_SIZE];
    static struct blocks latest;
    if (latest.layer == blocks->layer && latest.start == blocks->start)
        return fragment;
    latest = *blocks;
    uint64_t start = blocks->start;
    uint32_t stored = cursor_u32(&latest.sizes);
    const uint8_t *block = blocks_read(blocks, &start, stored, error);
    if (block && stored & NOT_COMPRESSED)
        return memcpy(fragment, block, sizeof fragment);
    if (block && LZ4_decompress_safe((const char *)block, (char *)fragment, (int)stored,
                                     sizeof fragment) == (int)blocks->fragment_size)
        return fragment;
    converted_layer_is_damaged(error);
    return NULL;
}
