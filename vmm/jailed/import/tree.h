/* The file tree that layers are merged into. It is in memory alone, so no path or link of an image
 * ever meets the host's file system. Nothing of it is freed: the limits of job.h count what has
 * been removed too, and the process ends with its one import. */
#pragma once

#include "jailed/import/content.h"
#include "lib/protocol/import_entry.h"

/* A file, which may have several names. */
struct node {
    uint32_t mode;
    uint32_t uid, gid;
    uint32_t time;
    struct cursor attributes;
    union {
        struct content content;
        char *target;
        uint32_t device; /* as SquashFS encodes it */
        struct {
            void *names;       /* of tsearch(3) */
            struct name *self; /* NULL for the root */
            uint32_t depth;
            uint32_t cleared_in; /* the last layer that hid all that lower ones had put here */
        };
    };
    /* For the writer. */
    uint32_t number, link_count;
    uint64_t reference;
};

struct name {
    const char *text;
    struct node *node;
    struct node *folder;
    uint32_t layer; /* the last one that put anything at or beneath it */
};

struct tree {
    struct node root;
    uint32_t layer; /* the one being added, from 1 */
    uint64_t entries, bytes, metadata;
};

struct tree *tree_new(void);

/* Holds an entry of that name to the limits, and adds nothing. */
bool tree_count(struct tree *tree, const struct layer_entry *entry, const char *name,
                struct error *error);

/* Puts an entry in place of what has its path; only a folder over a folder keeps what is in it.
 * Symlinks on the way there are followed, within the tree. Returns the node, whose content the
 * caller fills in if it is a new plain file; or NULL. */
struct node *tree_add(struct tree *tree, const struct layer_entry *entry, struct error *error);
/* As tree_add, for an entry whose name begins with WHITEOUT. It hides only lower layers' files. */
#define WHITEOUT ".wh."
bool tree_add_whiteout(struct tree *tree, const struct layer_entry *entry, struct error *error);

/* The content of the plain file that a path leads to, or NULL. */
struct content *tree_find_file(struct tree *tree, const char *path);

struct names {
    struct name **items;
    size_t count;
};

/* A folder's names, in the order of their bytes. The caller frees `items`. */
struct names folder_names(const struct node *folder);
