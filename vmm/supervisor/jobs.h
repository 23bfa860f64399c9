/* A sandbox's part in the event loop: its VM, its signals, and the jobs that its agent runs. */
#pragma once

#include "supervisor/sandbox.h"

enum { SANDBOX_JOBS_MAX = 256 };

#define NO_ENDPOINTS ((struct endpoint[]){NO_ENDPOINT, NO_ENDPOINT, NO_ENDPOINT})

/* The id that the next job will get. */
static inline uint32_t sandbox_next_job(const struct sandbox *sandbox)
{
    return sandbox->last_job + 1;
}

/* `job` must stay where it is until it is ended. */
void sandbox_begin_job(struct sandbox *sandbox, struct remote_job *job, enum message message,
                       const struct buffer *body, const struct endpoint endpoints[STREAM_COUNT]);
/* Closes its streams. If it has not finished it is killed, and a guest that does not confirm that
 * in time is ended. */
void sandbox_end_job(struct sandbox *sandbox, struct remote_job *job);

void sandbox_watch(struct sandbox *sandbox, struct turn *turn);
/* Returns a signal that came, or 0. */
int sandbox_advance(struct sandbox *sandbox, const struct turn *turn);
/* Both of those, with a wait between them that ends by `deadline`. */
int sandbox_turn(struct sandbox *sandbox, int64_t deadline);

/* Takes turns until `*done`, for a minute at most. A signal to stop is left for the caller's loop.
 */
bool sandbox_await(struct sandbox *sandbox, const bool *done, const char *lateness,
                   struct error *error);
/* Has the gateway carry out an order about a rule. If it may not have, the gateway is ended. */
bool sandbox_order(struct sandbox *sandbox, struct gateway_order order, struct error *error);

/* Lets the guest's clock catch up, should it have fallen behind. */
void sandbox_send_clock(struct sandbox *sandbox);
/* A paused guest gets no CPU time. Its clock and its time limits run on. */
void sandbox_set_paused(struct sandbox *sandbox, bool paused);
