/* All that a bundle and the operator's files say of a container: the sandbox to start, and the
 * container to make in it. Making a plan starts nothing and writes nothing. */
#pragma once

#include "oci/process.h"

#define POLICY_ANNOTATION "dev.cordon.policy"
#define POLICIES_FOLDER "/etc/cordon/policies"

/* Where binds lie in the sandbox. The container has them mounted, and this folder hidden. */
#define BINDS_FOLDER "/.cordon"
/* Of the folder in which a bind's changes arrive. */
#define PARTIAL_PREFIX ".cordon-partial-"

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

#define AUTO_PLAN __attribute__((cleanup(plan_free)))

/* `policy` is the name that the engine's arguments give, or NULL. `runtime_root` is --root. */
bool plan_make(struct plan *plan, const char *id, const char *bundle, const char *policy,
               const char *runtime_root, struct error *error);
void plan_free(struct plan *plan);
