/* The paths that git's index lists, in any of its versions. libgit2 reads one only from a path. */
#pragma once

#include "lib/base/cursor.h"

enum { GIT_ID_SIZE = 20 };

struct git_index {
    struct tracked {
        char *path;
        uint8_t id[GIT_ID_SIZE];
    } * files;
    size_t count;
};

/* Adds its entries. False if it is not an index, or one of SHA-256. */
bool git_index_take(struct git_index *index, struct cursor bytes);
/* NULL if it does not list the path. */
const struct tracked *git_index_lookup(const struct git_index *index, const char *path);
void git_index_drop(struct git_index *index);
