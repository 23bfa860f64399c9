/* All that a bundle and the operator's files say of a container: the sandbox to start, and the
 * container to make in it. */
#pragma once

#include "host/container/process.h"
#include "host/launch/options.h"
#include "lib/policy/policy.h"

#define POLICY_ANNOTATION "dev.cordon.policy"
#define POLICIES_FOLDER "/etc/cordon/policies"

/* Where binds lie in the sandbox. The container has them mounted, and this folder hidden. */
#define BINDS_FOLDER "/.cordon"

/* A bind that is an input. */
struct bind {
    uint32_t input; /* its index in the policy */
    char *source;   /* resolved */
    int held;       /* the source, if it is writable; else -1 */
    uid_t uid;      /* who owns its files in the guest, and new ones on the host */
    gid_t gid;
};

struct plan {
    const char *id;
    char *bundle;
    char *root;
    json_t *config;
    const char *pod; /* the id of its pod's sandbox, or NULL */
    bool is_pause;   /* it only holds a pod's namespaces, so nothing of it runs */

    struct process process;
    struct policy policy;
    struct start_options start;
    struct bind *binds;
    size_t bind_count;
    json_t *bind_records; /* what became of each of the bundle's, for the audit log */
    struct buffer edits;  /* steps that bring the image up to the container's own root */
    struct buffer steps;  /* those that follow */
    bool image_is_private;
};
