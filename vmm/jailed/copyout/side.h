/* One side of a comparison: the files and links of a tree, and where their content is. */
#pragma once

#include "lib/formats/extents.h"
#include "lib/formats/mosaic.h"

/* Both versions of a file are held in memory. */
enum { SIDE_FILE_SIZE_MAX = 256 * 1024 * 1024 };

/* An offset with this bit is one in the spool. Any other is one on the input disk. */
#define SIDE_SPOOLED (UINT64_C(1) << 63)

struct side {
    struct extent_map map;
    const struct mosaic *input_disk; /* NULL if the originals are in the spool too */
    int spool;
    uint64_t spool_end;
};

/* Reads the guest's listing to its end. What has changed is kept in the side's spool, up to `limit`
 * bytes. An entry that is no file, link or folder is listed too, with no content. With no
 * `originals`, this is the earlier side, whose input disk is the spool. */
bool side_receive(struct side *side, int tree, const struct extent_map *originals, uint64_t limit,
                  struct error *error);
bool side_read(const struct side *side, const struct extent *file, struct buffer *content,
               struct error *error);
/* Whether any part of the path is .git. */
bool side_path_is_gits(const char *path);
