/* Writes files as a tree (tree.h). No symlink is followed. */
#pragma once

#include <sys/stat.h>

#include "lib/protocol/tree.h"

struct tree_name {
    int folder; /* -1 where there is nothing to compare with */
    const char *text;
};

/* One name, in the live tree and in the two lower layers of an overlay that it is compared with. */
struct tree_place {
    struct tree_name live, input, image;
};

#define TREE_PLACE(path) ((struct tree_place){{AT_FDCWD, path}, {-1, ""}, {-1, ""}})

struct tree_packer {
    int fd;
    /* If set, these see each piece of an entry's content, and then the entry. */
    void (*saw_content)(struct tree_packer *, const void *bytes, size_t size);
    void (*saw_entry)(struct tree_packer *, const struct tree_entry *);
    struct error *error;
    bool (*passes_over)(const struct stat *); /* if set: whether to leave a file out */
    bool (*is_always_sent)(const char *path); /* if set: even though it is unchanged */
    bool trusts_folders; /* one that is unchanged has nothing changed beneath it, nor mounted */
    bool salvages;       /* what is damaged is sent as TREE_UNREADABLE, and is no failure */
};

/* With a name, what is at the place is the tree's one top entry. With "", it is a folder, and its
 * content is at the top. The caller ends the tree. */
bool tree_pack(struct tree_packer *packer, struct tree_place place, const char *name);
