/* A tree of files as a byte stream, the form in which files enter and leave a running guest.
 *
 * Entries come in the order of path_compare. Each is a 32-bit length, the fields below, and `size`
 * bytes of content (a file's data, a link's target). A length of 0 ends the tree: a stream
 * without it was cut off. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <string.h>

#include "lib/base/error.h"

enum { TREE_ENTRIES_MAX = 1000000, TREE_DEPTH_MAX = 256 };

/* The one top entry of a tree that is a copy of a single file or folder. */
#define TREE_ITEM "item"

/* What follows the top entry's name; NULL for that entry itself. */
static inline const char *tree_path_in_item(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

/* The mode of what a guest that salvages has found damaged. Whatever was beneath it is unknown. */
enum { TREE_UNREADABLE = 0 };

struct tree_entry {
    uint32_t mode;  /* as in stat */
    bool unchanged; /* as the input had it; there is no content, nor any entry beneath it */
    uint64_t size;
    int64_t modified;    /* seconds */
    char path[PATH_MAX]; /* relative */
};

bool tree_write_entry(int fd, const struct tree_entry *entry);
bool tree_write_end(int fd);

struct tree_reader {
    int fd;
    uint32_t count;
    bool ended;
    bool cut_off;
    struct tree_entry entry;
};

/* Reads the next entry, or sets `ended`. The caller has read all of the last entry's content.
 * The path is checked: no empty, "." or ".." part, and after the one before it. */
bool tree_read_entry(struct tree_reader *reader, struct error *error);
bool tree_read_content(struct tree_reader *reader, void *bytes, size_t size, struct error *error);
