/* Where a tree is written while it may still be cut off: in a hidden folder beside its destination,
 * from which it lands. */
#pragma once

#include <stdbool.h>

#include "lib/base/janitor.h"

#define STAGING_PREFIX ".cordon-partial-"

struct staging_name {
    char text[sizeof STAGING_PREFIX + 12];
};

struct staging {
    int beside; /* the folder that it is in */
    struct staging_name name;
    int folder;
    struct janitor janitor;
    bool is_kept; /* with what could not land */
};

#define STAGING(name) \
    __attribute__((cleanup(staging_close))) struct staging name = {.beside = -1, .folder = -1}

struct staging_name staging_invent_name(void);
/* Takes `beside`. If it `is_guarded`, it is removed even if this process is killed. Leaves the
 * cause of a failure in errno. */
bool staging_open(struct staging *staging, int beside, bool is_guarded);
void staging_close(struct staging *staging);
