/* The front of a SquashFS file: the files' data, in compressed blocks. Files smaller than a block
 * share blocks, which the format calls fragments. */
#pragma once

#include <sqfs/compressor.h>
#include <sqfs/frag_table.h>
#include <sqfs/inode.h>
#include <sqfs/io.h>

#include "jailed/import/content.h"

struct squash_data {
    sqfs_file_t file; /* how libsquashfs writes to it; first, so that the two convert */
    uint64_t size;
    int write_failure; /* an errno, or 0 */
    struct error *error;
    struct squash_compressor {
        sqfs_compressor_t outer; /* what to give libsquashfs */
        sqfs_compressor_t *lz4;
    } compressor;
    sqfs_frag_table_t *fragments;
    uint8_t fragment[SQUASH_BLOCK_SIZE];
    uint32_t fragment_size;
    /* While the fragment is just the beginning of a converted layer's, that one is not read. */
    const struct blocks *unread;
};

/* Leaves room for the superblock. */
bool squash_data_begin(struct squash_data *data, struct error *error);
/* Writes a file's data, and returns a new inode that says where it lies; or NULL. */
sqfs_inode_generic_t *squash_data_add(struct squash_data *data, struct content *content);
bool squash_data_finish(struct squash_data *data);

/* Takes the result of a call to libsquashfs. */
bool squash_check(const struct squash_data *data, int result);
