#pragma once

#include "host/launch/links.h"
#include "host/sandbox/gateway.h"
#include "host/sandbox/vm.h"
#include "lib/formats/snapshot.h"

/* What the person running Cordon chose, beside the policy. */
struct start_options {
    int64_t began;    /* by the monotonic clock; 0 for now */
    const char *name; /* of a sandbox that lasts; NULL for a run */
    const char *audit_path;
    struct string_list labels;   /* KEY=VALUE */
    struct string_list reserved; /* resolved paths of Cordon's own files, which no task may touch */
    const char *user;            /* the task's, who owns inputs and output folders */
    struct string_list environment; /* NAME=VALUE, over the image's, for every command */
    const char *record, *replay;    /* a recording's path; at most one is set */
    bool cold;

    /* For `cordon diff`. No ceiling judges such a sandbox, as it runs no task and is granted
     * nothing. */
    bool is_cordons_own;
    bool stays_frozen;
    struct examined examined;

    bool is_an_engines; /* which keeps the cgroups */
    /* For `cordon verify`, whose policy is a stand-in: the ceilings judge this one, and none of
     * their tripwires fires. */
    const struct policy *stands_in_for;
    struct string_list ceilings;
    struct membership *membership;  /* NULL unless it is in a group */
    const struct rule_state *rules; /* NULL unless it takes them over from its parent */
    struct snapshot *snapshot;      /* if set, the sandbox starts from this */
};
