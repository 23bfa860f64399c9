/* The one way in which a staged tree is moved into place. On the host, only cordon-land does that:
 * a guest has chosen the names. */
#pragma once

#include <limits.h>

#include "lib/base/heap.h"

struct landing {
    enum {
        LAND_NEW,  /* an output: it replaces nothing that has content */
        LAND_COPY, /* folders are merged and files replaced, unless a file and a folder clash */
    } manner;
    bool follows_links;   /* a link to a folder counts as that folder */
    char from[NAME_MAX];  /* in the folder */
    char to[PATH_MAX];    /* likewise; "." merges it with the folder itself */
    char shown[PATH_MAX]; /* that, for messages */
};

enum { LAND_FD_FOLDER = 4 };

struct landing_job {
    struct landing landing;
    bool is_root;
};

bool landing_run(const struct landing *landing, int folder, struct error *error);
