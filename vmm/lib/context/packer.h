/* Files as a tar stream: from the context, in the jail; and from a stage or a layer, in a guest. */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include "lib/base/buffer.h"

enum { PACKER_BLOCK = 256 << 10 };

#define WHITEOUT ".wh."
#define OPAQUE_WHITEOUT ".wh..wh..opq"
#define OPAQUE_ATTRIBUTE "trusted.overlay.opaque"

struct packer {
    enum {
        PACKER_OF_CONTEXT, /* with no owners, hard links or attributes, and times apart */
        PACKER_OF_STAGE,
        PACKER_OF_LAYER, /* an overlay's upper folder, whose whiteouts become an image's */
    } kind;
    /* Each may be NULL. The first two are for paths from the root, and the third for names. */
    const struct string_list *ignored, *reserved, *excluded;
    struct buffer *times;
    void (*inspect)(const char *path, const void *block, size_t size, bool is_first, bool is_last);
    struct error *error;

    int fd;
    struct archive *tar;
    struct archive_entry_linkresolver *links;
};

#define AUTO_PACKER __attribute__((cleanup(packer_free)))

bool packer_open(struct packer *packer, int fd);
bool packer_finish(struct packer *packer);
void packer_free(struct packer *packer);

/* A `path` is from `root`, and has no symlink before its last name; "" is the root itself. */

/* Whether it is there, and not left out. */
bool packer_finds(const struct packer *packer, int root, const char *path, struct stat *status);
/* Its entry alone, under `name`. */
bool packer_add_entry(struct packer *packer, int root, const char *path, const char *name);
/* Also all that is beneath it. No hard link leads into an earlier tree. */
bool packer_add_tree(struct packer *packer, int root, const char *path, const char *name);
/* The names in a folder. Leaves the cause in errno. */
bool packer_list(int root, const char *path, struct string_list *names);
/* Opens it through no symlink. -1 with errno on failure. */
int packer_open_path(int root, const char *path, int flags);

/* Says that this name in that folder is removed. */
bool packer_add_whiteout(struct packer *packer, const char *folder, const char *name);
