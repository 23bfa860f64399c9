/* What a RUN step has mounted on the stage's root. None of it stays in the step's layer. */
#pragma once

#include <jansson.h>

#include "lib/base/heap.h"

struct mounts {
    struct mount {
        int tree;
        char *target;
        bool covers_link;
    } * items;
    size_t count;
    struct string_list made; /* the places that were missing, in the order of their making */
};

#define SCRIPT_PATH "/dev/shm/.script"

/* In the sandbox's root: the kernel's folders, the network's files, and those that the order asks
 * for. A secret that is asked for as a variable is added to `environment`. */
bool mounts_gather(struct mounts *mounts, const json_t *order, struct string_list *environment,
                   struct error *error);
/* The rest are for the stage's root. The second is for the step's own namespaces. */
bool mounts_make_places(struct mounts *mounts, struct error *error);
bool mounts_attach(const struct mounts *mounts, struct error *error);
void mounts_remove_places(const struct mounts *mounts);
void mounts_free(struct mounts *mounts);
