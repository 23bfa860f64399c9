#include "lib/protocol/remote_job.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/descriptor.h"

void remote_job_begin(struct remote_job *job, struct channel *channel, uint32_t id,
                      enum message message, const struct buffer *body,
                      const struct endpoint endpoints[STREAM_COUNT])
{
    *job = (struct remote_job){.channel = channel, .id = id};
    job->input =
        sender_open((struct stream_address){channel, id, STREAM_STDIN}, endpoints[STREAM_STDIN]);
    for (enum stream stream = STREAM_STDOUT; stream < STREAM_COUNT; stream++)
        job->outputs[stream - STREAM_STDOUT] =
            receiver_open((struct stream_address){channel, id, stream}, endpoints[stream]);
    channel_send_message(channel, id, message, body);
}

void remote_job_close_streams(struct endpoint endpoints[STREAM_COUNT])
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        descriptor_close(&endpoints[i].fd);
}

bool remote_job_share_streams(struct endpoint endpoints[STREAM_COUNT], const int fds[STREAM_COUNT],
                              struct error *error)
{
    int failure = 0;
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        endpoints[i] = fds[i] < 0 ? NO_ENDPOINT
                                  : endpoint_share(fds[i], i == STREAM_STDIN ? O_RDONLY : O_WRONLY);
        failure = fds[i] >= 0 && endpoints[i].fd < 0 ? errno : failure;
    }
    if (!failure)
        return true;
    remote_job_close_streams(endpoints);
    errno = failure;
    return fail_errno(error, "cannot open the streams to the guest");
}

void remote_job_watch(struct remote_job *job, struct turn *turn)
{
    if (job->started)
        sender_watch(&job->input, turn);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        receiver_watch(&job->outputs[i], turn);
}

static uint64_t output_total(const struct remote_job *job)
{
    return job->outputs[0].total + job->outputs[1].total;
}

static uint64_t output_allowance(const struct remote_job *job)
{
    return job->output_limit ? job->output_limit - MIN(job->output_limit, output_total(job))
                             : UINT64_MAX;
}

static void add_to_tail(struct output_tail *tail, const uint8_t *bytes, size_t size)
{
    buffer_add(&tail->bytes, bytes, size);
    buffer_consume(&tail->bytes, tail->bytes.length - MIN(tail->bytes.length, OUTPUT_TAIL_MAX));
    tail->total += size;
}

void remote_job_handle(struct remote_job *job, struct frame *frame)
{
    enum message message = frame->message;
    bool about_input = frame->stream == STREAM_STDIN;
    if (job->finished) {
        channel_reject(job->channel, "it spoke of a job that had finished");
    } else if (message == MESSAGE_STARTED && !job->started) {
        job->started = true;
    } else if (message == MESSAGE_FINISHED && job_result_decode(&frame->body, &job->result)) {
        job->finished = true;
        sender_close(&job->input);
    } else if ((message == MESSAGE_DATA || message == MESSAGE_END) && !about_input) {
        if (job->tail && message == MESSAGE_DATA)
            add_to_tail(job->tail, frame->body.bytes, MIN(frame->body.left, output_allowance(job)));
        receiver_handle(&job->outputs[frame->stream - STREAM_STDOUT], frame, output_allowance(job));
    } else if ((message == MESSAGE_CREDIT || message == MESSAGE_REFUSE) && about_input) {
        sender_handle(&job->input, frame);
    } else {
        channel_reject(job->channel, "it sent a message that makes no sense there");
    }
}

void remote_job_advance(struct remote_job *job, const struct turn *turn)
{
    sender_advance(&job->input, turn);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        receiver_advance(&job->outputs[i]);
}

bool remote_job_drained(const struct remote_job *job)
{
    return job->outputs[0].pending.length == 0 && job->outputs[1].pending.length == 0;
}

bool remote_job_output_cut(const struct remote_job *job)
{
    return job->output_limit && output_total(job) > job->output_limit;
}

bool remote_job_check_streams(const struct remote_job *job, struct error *error)
{
    if (job->input.was_stopped)
        return fail(error, "what is sent to the guest holds the real value of a [secret]; take it "
                           "out, and let the task use the variable that stands for it");
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++) {
        int failure = job->outputs[i].failure;
        if (failure && failure != EPIPE && failure != ECONNRESET)
            return fail(error, "cannot write the command's %s: %s", i ? "stderr" : "stdout",
                        strerror(failure));
    }
    return true;
}

void remote_job_signal(struct remote_job *job, int number)
{
    channel_send_number(job->channel, job->id, MESSAGE_SIGNAL, STREAM_STDIN, (uint32_t)number);
}

void remote_job_resize(struct remote_job *job, struct terminal_size size)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_put_u32(&body, size.rows);
    buffer_put_u32(&body, size.columns);
    channel_send_message(job->channel, job->id, MESSAGE_RESIZE, &body);
}

void remote_job_close(struct remote_job *job)
{
    sender_close(&job->input);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        receiver_close(&job->outputs[i]);
}
