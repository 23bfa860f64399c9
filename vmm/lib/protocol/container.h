/* What a command in a container has beside an exec_request: its credentials and, for the first, the
 * steps that make the container out of the sandbox's root. None of it is a boundary: the task may
 * own the guest's kernel. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

enum capability_set {
    CAPABILITIES_BOUNDING,
    CAPABILITIES_EFFECTIVE,
    CAPABILITIES_PERMITTED,
    CAPABILITIES_INHERITABLE,
    CAPABILITIES_AMBIENT,
    CAPABILITY_SET_COUNT,
};

enum { CONTAINER_GROUPS_MAX = 1024, CONTAINER_LIMIT_KINDS = 16 };

struct resource_limit {
    bool is_set;
    uint64_t soft, hard;
};

struct credentials {
    uint32_t uid, gid;
    uint32_t group_count;
    uint32_t groups[CONTAINER_GROUPS_MAX];
    uint64_t capabilities[CAPABILITY_SET_COUNT];
    bool no_new_privileges;
    int32_t oom_adjustment;
    struct resource_limit limits[CONTAINER_LIMIT_KINDS]; /* by RLIMIT_ number */
};

enum step_kind {
    STEP_ROOT, /* the first: `text` is its share's key, and `flags` whether that is writable */

    /* These make their mount point if it is missing. */
    STEP_MOUNT,   /* `text` is the type, `data` a string of options, `flags` mount's own */
    STEP_SCRATCH, /* the same, but a folder that has content is mounted on itself instead */
    STEP_BIND,    /* what the sandbox's own root has at the same path */
    STEP_MEMORY,  /* the sandbox's /dev/shm */
    STEP_SHARE,   /* `text` is its key; `data` names its owner, unless it is empty */
    STEP_GIVE,    /* a file: `data` is its content, and `flags` its mode */

    STEP_DEVICES,  /* fills a new /dev */
    STEP_PLACE,    /* makes a folder, and those above it, if it is missing; it gets the owner */
    STEP_RESTRICT, /* `flags` are MOUNT_ATTR_ bits; a path that is missing is skipped */
    STEP_MASK,     /* likewise skipped */
    STEP_SYSCTL,   /* writes `text` to the path */
    STEP_CGROUP,   /* writes `text` to this file of the container's cgroup */
    STEP_KIND_COUNT,
};

struct step {
    enum step_kind kind;
    const char *path;
    const char *text;
    struct cursor data;
    uint32_t flags, uid, gid;
    int64_t modified; /* seconds */
};

void resource_limits_encode(const struct resource_limit *limits, struct buffer *body);
void resource_limits_decode(struct cursor *body, struct resource_limit *limits);
/* The bytes have the job of the container's first command as u32, the credentials, a filter of
 * system calls with its size as u64 before it, and then steps to their end. */
void credentials_encode(const struct credentials *credentials, struct buffer *body);
bool credentials_decode(struct cursor *body, struct credentials *credentials);
void step_encode(const struct step *step, struct buffer *body);
/* The step points into the bytes being read. */
bool step_decode(struct cursor *body, struct step *step);
