/* One sandbox, from its policy to its end. */
#pragma once

#include "audit/log.h"
#include "image/input_disk.h"
#include "policy/policy.h"
#include "protocol/remote_job.h"
#include "supervisor/vm.h"

/* What the person running Cordon chose, beside the policy. */
struct start_options {
    const char *audit_path;
    struct string_list labels;   /* KEY=VALUE */
    struct string_list reserved; /* resolved paths of Cordon's own files, which no task may touch */
    const char *user;            /* the task's, who owns inputs and output folders */
};

struct sandbox {
    const struct policy *policy;
    const struct start_options *options;
    struct waivers waivers;
    struct machine machine;
    struct audit_log audit;
    int kvm;
    struct kernel kernel;
    struct image image;
    int input_disk;
    struct packed_input *inputs; /* one for each of the policy's */
    struct vm vm;
    int signals;
    int suspensions;  /* the signals by which a terminal would stop the supervisor */
    int64_t deadline; /* of its whole life */
    uint32_t last_job;
};

/* From here on, signals are taken in the sandbox's loop. */
struct sandbox sandbox_new(const struct policy *policy, const struct start_options *options);
/* Opens all that the machine is made of, and logs it. */
bool sandbox_prepare(struct sandbox *sandbox, struct outcome *failure);
/* Returns once the guest is ready for a command. */
bool sandbox_boot(struct sandbox *sandbox, struct outcome *failure);
void sandbox_close(struct sandbox *sandbox);

void sandbox_begin_job(struct sandbox *sandbox, struct remote_job *job, enum message message,
                       const struct buffer *body, const struct endpoint endpoints[STREAM_COUNT]);
/* Waits, at most until `deadline`, for something to happen to the VM or the job, which may be NULL,
 * and deals with it. Returns a signal that came, or 0. */
int sandbox_turn(struct sandbox *sandbox, struct remote_job *job, int64_t deadline);

/* Whether a signal asks to end the run, where no task is there to take it. */
bool signal_stops(int number);
struct outcome outcome_of_stop(int number);
struct outcome outcome_of_life_limit(const struct sandbox *sandbox);
