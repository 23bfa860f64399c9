/* Looks at each process of a running sandbox, and at every thread of it, through the host's /proc.
 */
#pragma once

#include "host/sandbox/sandbox.h"

enum role { ROLE_MONITOR, ROLE_PACKETS, ROLE_DIAL, ROLE_SHARE };

struct process {
    enum role role;
    const struct helper *helper;
    const struct sandbox *sandbox;
};

/* What is seen of one thread. For SIGHT_HIDDEN, errno has the cause. */
enum sight { SIGHT_AS_DECLARED, SIGHT_DIFFERENT, SIGHT_HIDDEN };

/* `thread` is its folder in /proc. Each sets `declared` and `found`, as words for the report. */
struct look {
    const struct process *process;
    int thread;
    struct error declared, found;
};

enum sight look_at_namespaces(struct look *look);
enum sight look_at_root(struct look *look);
enum sight look_at_interfaces(struct look *look);
enum sight look_at_capabilities(struct look *look);
enum sight look_at_no_new_privs(struct look *look);
enum sight look_at_seccomp(struct look *look);
enum sight look_at_core_limit(struct look *look);
enum sight look_at_descriptors(struct look *look);

/* A number from a file of "Key: value" lines. Leaves the cause in errno. */
bool proc_number(int folder, const char *path, const char *key, int base, uint64_t *number);

/* Before any connection is made, since each adds descriptors. Fails if it cannot look. */
bool compare_jails(json_t *checks, struct sandbox *sandbox, struct error *error);
