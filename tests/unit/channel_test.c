#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/protocol/remote_job.h"
#include "support.h"

/* A host's job whose stdout is a pipe, and the agent's end of its channel. */
static struct channel host, agent;
static struct remote_job job;
static int job_stdout;

static void open_job(void)
{
    int pair[2], ends[2];
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pipe2(ends, O_NONBLOCK) == 0);
    host = channel_open(pair[0], FRAME_DATA_MAX);
    agent = channel_open(pair[1], FRAME_REQUEST_MAX);
    job_stdout = ends[0];
    remote_job_begin(&job, &host, 1, MESSAGE_EXEC, NULL,
                     (struct endpoint[]){NO_ENDPOINT, endpoint_own(ends[1]), NO_ENDPOINT});
}

TestSuite(channel, .init = open_job);

static void turn_both(struct sender *sender)
{
    TURN(turn);
    turn_wake_at(&turn, 0);
    channel_watch(&host, &turn);
    channel_watch(&agent, &turn);
    if (sender)
        sender_watch(sender, &turn);
    turn_wait(&turn);
    channel_advance(&host, &turn);
    channel_advance(&agent, &turn);
    for (struct frame frame; channel_receive(&host, &frame);)
        remote_job_handle(&job, &frame);
    for (struct frame frame; channel_receive(&agent, &frame);)
        if (sender && frame.message != MESSAGE_EXEC)
            sender_handle(sender, &frame);
    remote_job_advance(&job, &turn);
    if (sender)
        sender_advance(sender, &turn);
}

Test(channel, a_slow_reader_gets_every_byte_and_the_host_holds_one_window)
{
    static uint8_t sent[3 << 20], received[sizeof sent];
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (uint8_t)(i * i >> 7);
    struct sender sender = sender_open((struct stream_address){&agent, 1, STREAM_STDOUT},
                                       endpoint_own(memory_file(sent, sizeof sent)));
    size_t done = 0, most_held = 0;
    for (int turns = 0; turns < 100000 && done < sizeof sent; turns++) {
        turn_both(&sender);
        most_held =
            job.outputs[0].pending.length > most_held ? job.outputs[0].pending.length : most_held;
        ssize_t size =
            read(job_stdout, received + done,
                 1 + random_below(sizeof sent - done < 9000 ? sizeof sent - done : 9000));
        done += size > 0 ? (size_t)size : 0;
    }
    cr_assert(done == sizeof sent && memcmp(sent, received, done) == 0 && !host.violation);
    cr_assert(most_held > STREAM_WINDOW / 2 && most_held <= STREAM_WINDOW);
}

Test(channel, data_beyond_the_credit_is_a_violation)
{
    static uint8_t data[FRAME_DATA_MAX];
    for (int i = 0; i < 20; i++) {
        channel_send(&agent, &(struct frame){1, MESSAGE_DATA, STREAM_STDOUT,
                                             cursor_over(data, sizeof data)});
        turn_both(NULL);
    }
    assert_contains(host.violation, "more than it had credit for");
    cr_assert(job.outputs[0].pending.length <= STREAM_WINDOW);
}

Test(channel, credit_for_nothing_is_a_violation)
{
    channel_send_number(&agent, 1, MESSAGE_CREDIT, STREAM_STDIN, 1);
    turn_both(NULL);
    assert_contains(host.violation, "never sent");
}

Test(channel, an_impossible_exit_code_is_a_violation)
{
    AUTO_BUFFER struct buffer body = {0};
    job_result_encode(&(struct job_result){.end = JOB_EXITED, .code = 256}, &body);
    channel_send_message(&agent, 1, MESSAGE_FINISHED, &body);
    turn_both(NULL);
    cr_assert(host.violation && !job.finished);
}

Test(channel, the_output_limit_counts_both_streams_to_the_byte)
{
    char received[16] = "";
    job.output_limit = 7;
    channel_send(&agent, &(struct frame){1, MESSAGE_DATA, STREAM_STDERR, cursor_over("12", 2)});
    channel_send(&agent, &(struct frame){1, MESSAGE_DATA, STREAM_STDOUT, cursor_over("abcde", 5)});
    turn_both(NULL);
    cr_assert(!remote_job_output_cut(&job));
    channel_send(&agent, &(struct frame){1, MESSAGE_DATA, STREAM_STDOUT, cursor_over("f", 1)});
    turn_both(NULL);
    cr_assert(remote_job_output_cut(&job) && read(job_stdout, received, sizeof received) == 5);
}
