/* Where a file's bytes lie until the image is written. Those of a plain archive or a folder are
 * left where they are. Those that had to be decompressed are in the spool. */
#pragma once

#include <stdint.h>

#include "jailed/import/blocks.h"
#include "lib/base/digest.h"
#include "lib/base/error.h"

struct content {
    int fd; /* -1 while it has a path and is not open */
    uint64_t offset;
    uint64_t size;
    char *path;                  /* in the source folder; else NULL */
    const struct blocks *blocks; /* if it is in a converted layer, and cannot be read as below */
};

/* Opens the content if need be. It stays open until content_close. */
bool content_read(struct content *content, uint64_t offset, void *bytes, size_t size,
                  struct error *error);
void content_close(struct content *content);
/* Counts as progress. */
bool content_digest(struct content *content, struct digest *digest, struct error *error);

/* An empty content at the spool's end. Only the newest can be added to. */
struct content spool_begin(void);
bool spool_add(struct content *content, const void *bytes, size_t size, struct error *error);

bool is_all_zeros(const void *bytes, size_t size);
