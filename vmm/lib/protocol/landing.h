/* The one way in which a staged tree is moved into place. On the host, only cordon-land does that:
 * a guest has chosen the names. */
#pragma once

#include <limits.h>

#include "lib/base/heap.h"

struct landing {
    enum {
        LAND_NEW,     /* an output: it replaces nothing that has content */
        LAND_COPY,    /* folders are merged and files replaced, unless a file and a folder clash */
        LAND_CHANGES, /* TREE_CHANGED of request.h: anything but a folder gives way */
    } manner;
    bool follows_links;  /* a link to a folder counts as that folder */
    bool takes_removals; /* TREE_REMOVED, first */
    uid_t uid;           /* who owns what is new among changes; what is replaced keeps its owner */
    gid_t gid;
    char from[NAME_MAX];  /* in the folder; for changes, what holds those two */
    char to[PATH_MAX];    /* likewise; "." merges it with the folder itself */
    char shown[PATH_MAX]; /* that, for messages and patterns */
};

/* The descriptors that cordon-land starts with. The second holds the patterns. */
enum { LAND_FD_FOLDER = 4, LAND_FD_UNTOUCHABLE };

struct landing_job {
    struct landing landing;
    bool is_root;
};

/* Paths that match `untouchable`, which are gitignore patterns, are left as they are. */
bool landing_run(const struct landing *landing, int folder, const struct string_list *untouchable,
                 struct error *error);
