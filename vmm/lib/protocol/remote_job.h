/* The host's end of a job that an agent runs: its three streams, and how it ended. */
#pragma once

#include "lib/protocol/request.h"
#include "lib/protocol/stream.h"

enum { OUTPUT_TAIL_MAX = 256 * 1024 };

/* The end of what a job has printed, on both streams. */
struct output_tail {
    struct buffer bytes;
    uint64_t total;
};

struct remote_job {
    struct channel *channel;
    uint32_t id;
    struct sender input;
    struct receiver outputs[2]; /* stdout, stderr */
    uint64_t output_limit;      /* of both together; 0 for none */
    struct output_tail *tail;   /* not owned; may be NULL */
    bool started;
    bool finished;
    struct job_result result; /* the agent's word, once finished */
};

/* Sends the request. Takes ownership of the endpoints, any of which may be NO_ENDPOINT. */
void remote_job_begin(struct remote_job *job, struct channel *channel, uint32_t id,
                      enum message message, const struct buffer *body,
                      const struct endpoint endpoints[STREAM_COUNT]);
/* Opens endpoints on a job's stdin, stdout and stderr, of which any may be -1 for none. The
 * descriptors stay the caller's. A job that lacked one would lose its bytes without a word. */
bool remote_job_share_streams(struct endpoint endpoints[STREAM_COUNT], const int fds[STREAM_COUNT],
                              struct error *error);
/* For those of a job that will not begin after all. */
void remote_job_close_streams(struct endpoint endpoints[STREAM_COUNT]);
void remote_job_watch(struct remote_job *job, struct turn *turn);
void remote_job_handle(struct remote_job *job, struct frame *frame);
void remote_job_advance(struct remote_job *job, const struct turn *turn);
/* Whether all the output that has arrived has been written. */
bool remote_job_drained(const struct remote_job *job);
bool remote_job_output_cut(const struct remote_job *job);
/* Fails if its input was stopped, or output was lost for any reason other than its reader leaving.
 */
bool remote_job_check_streams(const struct remote_job *job, struct error *error);
void remote_job_signal(struct remote_job *job, int number);
void remote_job_resize(struct remote_job *job, struct terminal_size size);
void remote_job_close(struct remote_job *job);
