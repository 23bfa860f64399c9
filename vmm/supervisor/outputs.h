/* Brings a sandbox's outputs to the host. The supervisor only relays the guest's bytes: a jailed
 * helper reads them, and writes to a staging place that is moved into `to` afterwards. */
#pragma once

#include "protocol/copyout.h"
#include "supervisor/sandbox.h"

/* Makes each `to`, so that one that cannot be written stops the run before the task starts. */
bool outputs_prepare(const struct policy *policy, struct error *error);

/* Copies every output, logs each, and adds its record to `reports`. Fails if any is incomplete. */
bool outputs_collect(struct sandbox *sandbox, json_t *reports, struct error *error);

/* Steps of that, for whoever copies something else out at the end. */

/* Nothing may change the files while they are read. Returns whether the guest still answers. */
bool outputs_end_task(struct sandbox *sandbox);
/* The reason for what was not copied, once it does not. */
void outputs_explain_silence(struct sandbox *sandbox, struct error *error);
/* Waits for a job that sends a tree. Fails if the guest cannot be asked for anything more. */
bool outputs_relay(struct sandbox *sandbox, struct remote_job *job, struct error *error);
/* The fields of an `output` record. */
json_t *outputs_describe(const char *name, const char *to, const struct copyout_report *report);
