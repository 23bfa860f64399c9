/* One sandbox, as a state machine. Only sandbox.c sees its fields. */
#pragma once

#include "host/sandbox/attempts.h"
#include "host/sandbox/firing.h"
#include "host/sandbox/jobs.h"
#include "host/sandbox/layering.h"

enum phase {
    PHASE_PLANNED, /* it has no machine */
    PHASE_BOOTING, /* its own, or one that a template is made with */
    PHASE_RUNNING,
    PHASE_PAUSED,     /* its guest gets no CPU time; its clock and its time limits run on */
    PHASE_COLLECTING, /* the task is over, and its guest is asked for the outputs */
    PHASE_SILENT,     /* that guest is asked for nothing more */
    PHASE_SALVAGING,  /* a fresh one stands in its place: see salvage.h */
    PHASE_OVER,
};

struct life {
    const char *booted_from; /* NULL until a machine of its own is started */
    int scratch_disk;
    int64_t deadline;    /* by its time limit; it has come once its end is forced */
    bool is_interrupted; /* a signal came while its outputs were being copied */
};

struct sandbox;

/* Saves a machine that is held, in a file whose path goes in `*kept`. Returns the fields of its
 * record, or NULL. */
typedef json_t *sandbox_freezer(struct sandbox *sandbox, char **kept, struct error *error);

/* The plan must outlive it. From here on, signals are taken in the sandbox's loop. Its end is due
 * at once if the plan has failed, or a snapshot's counts fire a tripwire. */
struct sandbox *sandbox_open(struct sandbox_plan *plan, sandbox_freezer *freezer);
void sandbox_close(struct sandbox *sandbox);

/* What may be read of it. */
enum phase sandbox_phase(const struct sandbox *sandbox);
const struct sandbox_plan *sandbox_plan(const struct sandbox *sandbox);
const struct audit_log *sandbox_log(const struct sandbox *sandbox);
const struct vm *sandbox_vm(const struct sandbox *sandbox);
const struct gateway *sandbox_gateway(const struct sandbox *sandbox);
const struct tripwires *sandbox_tripwires(const struct sandbox *sandbox);
const struct attempts *sandbox_attempts(const struct sandbox *sandbox);
const struct jobs *sandbox_jobs(const struct sandbox *sandbox);
const struct life *sandbox_life(const struct sandbox *sandbox);

/* Whichever part learns why it ends says so there. */
struct ending *sandbox_ending(struct sandbox *sandbox);
/* A container brings its own, and takes them along when it ends. */
struct shares *sandbox_shares(struct sandbox *sandbox);
/* Why it must end, once its deadline has come. */
struct outcome outcome_of_deadline(const struct sandbox *sandbox);
/* How its machine ended by itself, once nothing more is to be received from it; else NULL. */
const struct outcome *sandbox_vm_end(struct sandbox *sandbox);

/* Moves it on. Starting and dropping a machine do so too. */
void sandbox_enter(struct sandbox *sandbox, enum phase phase);
/* Takes the disk, and starts the clock of its time limit. */
void sandbox_begin_life(struct sandbox *sandbox, const char *booted_from, int scratch_disk);
/* To boot, or to salvage. Either is undone by sandbox_drop_vm, also after a failure. */
bool sandbox_start_vm(struct sandbox *sandbox, const struct machine *machine,
                      const struct vm_files *files, struct vm_duties duties, struct error *error);
void sandbox_drop_vm(struct sandbox *sandbox);
/* Writes its machine into an empty file and, unless that is -1, its disk into another. */
bool sandbox_save(struct sandbox *sandbox, enum monitor_order how, int machine, int scratch,
                  struct error *error);

struct layering *sandbox_layering(struct sandbox *sandbox);

/* The same for a sandbox that lasts, and that then goes on. It sets the two parts to bundles. */
enum saving { SAVE_ALL, SAVE_AND_PAUSE, SAVE_DISK_ONLY };
bool sandbox_save_changes(struct sandbox *sandbox, enum saving how, int *machine, int *scratch,
                          struct error *error);

/* Kills its machine and fails its jobs, so that another machine can take its place. */
void sandbox_discard_vm(struct sandbox *sandbox, const char *why);

/* Takes ownership of `fields`. If this fails, the sandbox's end is forced. */
bool sandbox_record(struct sandbox *sandbox, const char *event, json_t *fields,
                    struct error *error);
bool sandbox_sync_log(struct sandbox *sandbox, struct error *error);
/* The listener gets the kernel's log, and a line for each denial and tripwire. */
void sandbox_copy_logs_to(struct sandbox *sandbox, log_listener *listener, void *context);

void sandbox_order_gateway(struct sandbox *sandbox, struct gateway_order order);
/* Cuts every connection, and logs the last events. */
void sandbox_end_traffic(struct sandbox *sandbox);

#define NO_ENDPOINTS ((struct endpoint[]){NO_ENDPOINT, NO_ENDPOINT, NO_ENDPOINT})

/* `job` must stay where it is until it is ended, as jobs_end does that. */
void sandbox_begin_job(struct sandbox *sandbox, struct remote_job *job, enum message message,
                       const struct buffer *body, const struct endpoint endpoints[STREAM_COUNT]);
void sandbox_end_job(struct sandbox *sandbox, struct remote_job *job);
/* Lets the guest's clock catch up, should it have fallen behind. */
void sandbox_send_clock(struct sandbox *sandbox);

void sandbox_watch(struct sandbox *sandbox, struct turn *turn);
/* Returns a signal that came, or 0. */
int sandbox_advance(struct sandbox *sandbox, const struct turn *turn);
/* Both of those, with a wait between them that ends by `deadline`. */
int sandbox_turn(struct sandbox *sandbox, int64_t deadline);
