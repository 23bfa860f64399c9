/* One sandbox, from its policy to its end. */
#pragma once

#include "audit/log.h"
#include "image/input_disk.h"
#include "policy/policy.h"
#include "protocol/remote_job.h"
#include "snapshot/snapshot.h"
#include "supervisor/attempts.h"
#include "supervisor/gateway.h"
#include "supervisor/tripwires.h"
#include "supervisor/vm.h"

/* What the person running Cordon chose, beside the policy. */
struct start_options {
    const char *name; /* of a sandbox that lasts; NULL for a run */
    const char *audit_path;
    struct string_list labels;   /* KEY=VALUE */
    struct string_list reserved; /* resolved paths of Cordon's own files, which no task may touch */
    const char *user;            /* the task's, who owns inputs and output folders */
    bool cold;
    bool is_an_engines; /* which keeps the cgroups */
    bool returns_binds; /* as a container with a writable one does */
    /* For `cordon verify`, whose policy is a stand-in: the ceilings judge this one, and none of
     * their tripwires fires. */
    const struct policy *stands_in_for;
    struct string_list ceilings;
    struct membership *membership;  /* NULL unless it is in a group */
    const struct rule_state *rules; /* NULL unless it takes them over from its parent */
    struct snapshot *snapshot; /* if set, the sandbox takes its machine and disks out of this */
};

/* A job that the agent has been given, and has not finished. */
struct job_slot {
    uint32_t id;
    struct remote_job *job; /* NULL once it is killed, and nobody waits for it */
    int64_t answer_by;      /* in that case */
};

struct sandbox {
    const struct policy *policy;
    const struct start_options *options;
    struct waivers waivers;
    struct cgroup cgroup;
    struct machine machine;
    struct audit_log audit;

    int kvm;
    struct kernel kernel;
    struct image image;
    int scratch_disk;
    int input_disk;
    struct packed_input *inputs;
    size_t input_count;

    struct string_list secrets; /* their real values; and then the proxy's credentials */
    struct proxy operators_proxy;
    struct lineage lineage;
    struct membership membership;
    struct rule_state first_rules[POLICY_SECTIONS_MAX];
    struct gateway gateway;
    struct tripwires tripwires;
    struct attempts attempts;
    struct string_list ceilings; /* from the options, resolved */

    struct vm vm;
    const char *booted_from; /* NULL until a machine is started for it */
    struct error why_cold;   /* if it was to start from a template, and could not */
    bool agent_is_nameless;  /* it is that of Cordon 0.1, from a snapshot */
    bool paused;
    bool is_silent;       /* its guest is asked for no more outputs */
    bool is_salvaging;    /* `vm` is then a fresh guest: see salvage.h */
    bool is_told_to_stop; /* while its outputs were being copied */
    int signals;
    int suspensions; /* the signals by which a terminal would stop the supervisor */
    int64_t
        deadline; /* of its whole life; it is now once the gateway has failed, as a kill makes it */
    struct job_slot *jobs;
    size_t job_count;
    uint32_t last_job;
};

/* From here on, signals are taken in the sandbox's loop. */
struct sandbox sandbox_new(const struct policy *policy, const struct start_options *options);
/* Opens all that the machine is made of, and logs it. */
bool sandbox_prepare(struct sandbox *sandbox, struct outcome *failure);
void sandbox_close(struct sandbox *sandbox);

/* Who commands run as unless they say otherwise. NULL for root. */
const char *sandbox_user(const struct sandbox *sandbox);

/* Whether a signal asks to end the run, where no task is there to take it. */
bool signal_stops(int number);
/* One such signal that has come and is not yet taken, or 0. */
int sandbox_pending_stop(void);
struct outcome outcome_of_stop(int number);
/* Why it must end, once its deadline has come. */
struct outcome outcome_of_deadline(const struct sandbox *sandbox);
