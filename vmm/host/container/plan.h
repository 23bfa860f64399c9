/* All that a bundle and the operator's files say of a container: the sandbox to start, and the
 * container to make in it. */
#pragma once

#include "host/container/process.h"
#include "host/launch/options.h"
#include "host/launch/sharing.h"
#include "lib/policy/policy.h"

#define POLICY_ANNOTATION "dev.cordon.policy"
#define POLICIES_FOLDER "/etc/cordon/policies"

/* Engines keep what they make for a container in a folder that is named by an id. */
#define HEX8 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define ENGINES_ID HEX8 HEX8 HEX8 HEX8 HEX8 HEX8 HEX8 HEX8

/* The root, or a bind, as a share. Its `path` is in the container. */
struct bind {
    struct policy_share share;
    enum share_kind kind;
    char key[SHARE_KEY_SIZE];
};

struct plan {
    char *id;
    const char *runtime_root;
    char *bundle;
    char *root;
    json_t *config;
    const char *pod; /* the id of its pod's sandbox, or NULL */
    bool is_pause;   /* it only holds a pod's namespaces, so nothing of it runs */
    json_t *pause;   /* the record of that container, if it is this one's pod's, and one of ours */

    struct process process;
    struct policy policy;
    struct start_options start;
    struct policy_share *declared; /* the policy's sections with no `from`, which take binds */
    size_t declared_count;
    struct bind *binds; /* the first is the root */
    size_t bind_count;
    json_t *bind_records; /* what became of each of the bundle's, for the audit log */
    struct buffer steps;
    struct buffer filter; /* of system calls */
};
