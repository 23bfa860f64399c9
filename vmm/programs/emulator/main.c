/* cordon-emulator keeps one emulated host. It owns QEMU, and joins each client to the host's agent
 * by giving that client's one job a number of its own. It ends when asked to, or when nothing has
 * run for a while. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/policy/units.h"
#include "lib/protocol/channel.h"
#include "lib/protocol/request.h"
#include "tools/emulate/qemu.h"
#include "tools/emulate/rendezvous.h"

#define BOOT_TIME_MAX (180 * SECOND)

enum { CLOCK_JOB, IDLE_JOB, FIRST_CLIENT_JOB };

struct client {
    struct client *next;
    struct channel channel;
    uint32_t job;        /* as the agent knows it */
    uint32_t client_job; /* as the client does */
    bool greeted;
    bool running;
};

static struct {
    bool uplink;
    int64_t idle_time;
    struct channel agent;
    bool ready;
    bool ending;
    struct client *clients;
    uint32_t next_job;
    int64_t deadline; /* for the boot, then for the next look at whether it is idle */
} keeper = {.idle_time = 300 * SECOND, .next_job = FIRST_CLIENT_JOB};

static void greet(struct client *client)
{
    AUTO_BUFFER struct buffer clock = {0};
    setup_request_encode(&(struct setup_request){.wall_clock = clock_read(CLOCK_REALTIME)}, &clock);
    channel_send_message(&keeper.agent, CLOCK_JOB, MESSAGE_SETUP, &clock);

    AUTO_BUFFER struct buffer body = {0};
    buffer_put_u32(&body, AGENT_PROTOCOL_VERSION);
    buffer_put_u32(&body, keeper.uplink);
    channel_send_message(&client->channel, 0, MESSAGE_HELLO, &body);
    client->greeted = true;
}

static void accept_clients(void)
{
    for (int fd; (fd = accept4(KEEPER_FD_LISTENER, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        struct client *client = heap_zeroed(sizeof *client);
        *client = (struct client){.next = keeper.clients,
                                  .channel = channel_open(fd, FRAME_REQUEST_MAX),
                                  .job = keeper.next_job++};
        keeper.clients = client;
    }
}

static void hear_agent(struct frame *frame)
{
    struct job_result result;
    keeper.ready |= frame->message == MESSAGE_HELLO;
    if (frame->job == IDLE_JOB && job_result_decode(&frame->body, &result))
        keeper.ending |= result.code == 0 && !keeper.clients;
    for (struct client *client = keeper.clients; client; client = client->next) {
        if (client->job == frame->job) {
            client->running &= frame->message != MESSAGE_FINISHED;
            frame->job = client->client_job;
            channel_send(&client->channel, frame);
            return;
        }
    }
}

static void hear_client(struct client *client, struct frame *frame)
{
    if (frame->message == MESSAGE_KILL_ALL) {
        keeper.ending = true;
        return;
    }
    client->running |= frame->message == MESSAGE_EXEC;
    client->client_job = frame->job;
    frame->job = client->job;
    channel_send(&keeper.agent, frame);
}

static void drop_client(struct client *client)
{
    if (client->running)
        channel_abandon_job(&keeper.agent, client->job);
    channel_close(&client->channel);
    free(client);
    if (keeper.ready)
        keeper.deadline = deadline_after(keeper.idle_time);
}

static void advance_clients(const struct turn *turn)
{
    for (struct client **link = &keeper.clients; *link;) {
        struct client *client = *link;
        if (keeper.ready && !client->greeted)
            greet(client);
        channel_advance(&client->channel, turn);
        for (struct frame frame; channel_receive(&client->channel, &frame);)
            hear_client(client, &frame);
        if (client->channel.closed) {
            *link = client->next;
            drop_client(client);
        } else {
            link = &client->next;
        }
    }
}

static bool serve(struct error *error)
{
    AUTO_CLOSE int signals = signals_open((const int[]){SIGTERM, SIGINT, SIGCHLD, 0});
    keeper.deadline = deadline_after(BOOT_TIME_MAX);
    while (!keeper.ending) {
        TURN(turn);
        turn_wake_at(&turn, keeper.deadline);
        turn_watch(&turn, signals, POLLIN);
        turn_watch(&turn, KEEPER_FD_LISTENER, POLLIN);
        channel_watch(&keeper.agent, &turn);
        for (struct client *client = keeper.clients; client; client = client->next)
            channel_watch(&client->channel, &turn);
        turn_wait(&turn);

        if (turn_ready(&turn, KEEPER_FD_LISTENER, POLLIN))
            accept_clients();
        channel_advance(&keeper.agent, &turn);
        for (struct frame frame; channel_receive(&keeper.agent, &frame);)
            hear_agent(&frame);
        advance_clients(&turn);

        bool overdue = clock_now() >= keeper.deadline;
        if (keeper.agent.closed || turn_ready(&turn, signals, POLLIN) ||
            (overdue && !keeper.ready)) {
            AUTO_FREE char *log = read_link(AT_FDCWD, "/proc/self/fd/2");
            return fail(error, "the emulated host did not start; see %s", log ?: KEEPER_LOG);
        }
        if (overdue) {
            channel_send_message(&keeper.agent, IDLE_JOB, MESSAGE_ASK_IDLE, NULL);
            keeper.deadline = deadline_after(keeper.idle_time);
        }
    }
    return true;
}

/* Clients that are still waiting for their greeting get the reason instead. */
static void turn_away(const struct error *error)
{
    AUTO_BUFFER struct buffer body = {0};
    job_result_encode(&(struct job_result){.end = JOB_FAILED, .reason = *error}, &body);
    accept_clients();
    for (struct client *client = keeper.clients; client; client = client->next) {
        if (!keeper.ready)
            channel_send_message(&client->channel, 0, MESSAGE_FINISHED, &body);
        channel_flush(&client->channel);
    }
}

static bool start(struct emulator *emulator, struct error *error)
{
    /* virtiofsd holds a descriptor for each file that the emulated host remembers. */
    raise_descriptor_limit();
    const char *idle = getenv("CORDON_EMULATE_IDLE");
    if (idle && !parse_duration(idle, &keeper.idle_time, error))
        return fail_within(error, "CORDON_EMULATE_IDLE");
    int agent = -1;
    bool started = emulator_start(emulator, KEEPER_FD_FOLDER, keeper.uplink, &agent, error);
    keeper.agent = channel_open(agent, FRAME_DATA_MAX);
    return started && (chdir("/") == 0 || fail_errno(error, "cannot leave the working folder"));
}

int main(int argc, char **argv)
{
    struct error error;
    struct emulator emulator = {.model = argc > 1 ? host_model_named(argv[1], &error) : NULL};
    signals_reset();
    signal(SIGPIPE, SIG_IGN);
    keeper.uplink = argc > 2 && strcmp(argv[2], "--uplink") == 0;
    if (!emulator.model || !descriptor_set_nonblocking(KEEPER_FD_LISTENER))
        return 1;
    bool served = start(&emulator, &error) && serve(&error);

    /* No other keeper starts until this one has gone. */
    folder_lock(KEEPER_FD_FOLDER, LOCK_EX);
    unlinkat(KEEPER_FD_FOLDER, KEEPER_SOCKET, 0);
    emulator_end(&emulator);
    if (!served)
        turn_away(&error);
    return !served;
}
