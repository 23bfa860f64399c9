#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* Mounts a view over `folder` in which all that root owns belongs to `uid` and `gid`. */
bool owner_map_apply(const char *folder, uid_t uid, gid_t gid, struct error *error);
