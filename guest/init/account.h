/* Users and groups, read from an image's own files with no name service. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "lib/base/error.h"

struct account {
    uid_t uid;
    gid_t gid;
    gid_t groups[256];
    size_t group_count;
    char home[PATH_MAX];
};

/* `spelling` is USER or USER:GROUP, each a name or a number, as in Docker; empty means root. A
 * number needs no entry in the files beneath `root`. */
bool account_find(const char *root, const char *spelling, struct account *account,
                  struct error *error);
/* One more, by name or number. */
bool account_add_group(const char *root, const char *group, struct account *account,
                       struct error *error);
