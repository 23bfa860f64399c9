/* A container's folder under --root, and the processes that belong to it.
 *
 * Each of those holds a lock that names its role, for as long as it lives. So a container's status
 * is true however they die, and no process id is ever believed. They also share a lock on the
 * folder, from before they are forked, which `delete` waits for. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "lib/base/error.h"

#define OCI_VERSION "1.2.0"

enum role {
    ROLE_CREATOR,    /* `create`, until it is done */
    ROLE_STAND_IN,   /* the process that the engine takes for the container */
    ROLE_EXEC,       /* likewise, for an exec */
    ROLE_SUPERVISOR, /* the sandbox's */
    ROLE_RETURNER,   /* the same, while it brings back the outputs */
    ROLE_COUNT,
};

enum status { IS_CREATING, IS_CREATED, IS_RUNNING, IS_PAUSED, IS_STOPPED };

struct container {
    const char *id;
    int root, folder, locks;
    json_t *record; /* what later verbs need of its bundle; see create.c */
};

#define NO_CONTAINER ((struct container){.root = -1, .folder = -1, .locks = -1})
#define AUTO_CONTAINER __attribute__((cleanup(container_close)))

/* Makes the folder, as its creator. Takes ownership of `record`. */
bool container_claim(struct container *container, const char *root, const char *id, json_t *record,
                     struct error *error);
/* On failure, errno is ENOENT only if there is no such container. */
bool container_open(struct container *container, const char *root, const char *id,
                    struct error *error);
void container_close(struct container *container);

bool container_take_role(const struct container *container, enum role role);
/* Waits until no other container of the pod is being made. That lasts until `pause` is closed. */
bool container_join_pod(const struct container *container, const struct container *pause,
                        struct error *error);
/* The creator is done, and `delete` is no longer to wait for it. */
void container_let_go(struct container *container);
/* The other processes with a role, as a new array of their ids. */
json_t *container_processes(const struct container *container, enum role role);
/* Returns whether there was any. A signal of 0 only asks that. */
bool container_signal(const struct container *container, enum role role, int number);

enum status container_status(const struct container *container);
const char *status_name(enum status status);
/* False if it has been so marked before. */
bool container_mark_started(const struct container *container);
/* The specification's state, with what runc adds to it. */
json_t *container_state(const struct container *container, enum status status);

/* Whether all of its processes are gone. If so, nobody else can remove it until it is closed. */
bool container_seize(const struct container *container);
/* Whether it has not been removed since it was opened. */
bool container_remains(const struct container *container);
bool container_remove(const struct container *container, struct error *error);
