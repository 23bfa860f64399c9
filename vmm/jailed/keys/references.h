/* The references of the repository whose git folder is the working folder. libgit2 reads those only
 * by an absolute path, and the jail has none. */
#pragma once

#include <git2.h>

#include "lib/base/error.h"

struct reference {
    char *name;
    git_oid id;
};

struct references {
    struct reference head; /* its name is NULL if it is detached, and its id zero if it is unborn */
    struct reference *tags;
    size_t tag_count;
};

bool references_read(struct references *references, struct error *error);
