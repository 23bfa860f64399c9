#include "tools/emulate/client.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/places.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/base/tool.h"
#include "lib/protocol/remote_job.h"
#include "lib/protocol/terminal.h"
#include "tools/emulate/paths.h"
#include "tools/emulate/rendezvous.h"

enum { JOB_ID = 1, CONNECT_ATTEMPTS = 3 };

/* The keeper is nobody's child, and holds none of the caller's descriptors. */
static bool start_keeper(int folder, int listener, const struct emulated_command *command,
                         struct error *error)
{
    AUTO_FREE char *path = place_of_builtin(KEEPER_PROGRAM);
    AUTO_CLOSE int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int log =
        openat(folder, KEEPER_LOG, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (null < 0 || log < 0 || access(path, X_OK) < 0)
        return fail_errno(error, "cannot start %s", path);
    pid_t child = fork();
    if (child == 0) {
        if (setsid() > 0 && fork() == 0 &&
            arrange_descriptors((int[]){null, log, log, listener, folder}, KEEPER_FD_FOLDER + 1))
            execl(path, KEEPER_PROGRAM, command->model->architecture,
                  command->uplink ? "--uplink" : NULL, NULL);
        _exit(0);
    }
    return (child > 0 && waitpid(child, NULL, 0) == child) ||
           fail_errno(error, "cannot start %s", path);
}

static int connect_or_start(int folder, const struct emulated_command *command, struct error *error)
{
    AUTO_CLOSE int lock = folder_lock(folder, LOCK_EX);
    AUTO_CLOSE int fd = socket_connect_in(folder, KEEPER_SOCKET);
    if (fd >= 0)
        return descriptor_take(&fd);
    AUTO_CLOSE int listener = lock < 0 ? -1 : socket_listen_in(folder, KEEPER_SOCKET);
    fd = listener < 0 ? -1 : socket_connect_in(folder, KEEPER_SOCKET);
    if (fd < 0) {
        error_set_errno(error, "cannot make the emulated host's socket");
        return -1;
    }
    if (isatty(STDERR_FILENO))
        say("starting the emulated host");
    return start_keeper(folder, listener, command, error) ? descriptor_take(&fd) : -1;
}

static bool await_frame(struct channel *channel, struct frame *frame)
{
    while (!channel_receive(channel, frame)) {
        if (channel->closed)
            return false;
        TURN(turn);
        channel_watch(channel, &turn);
        turn_wait(&turn);
        channel_advance(channel, &turn);
    }
    return true;
}

static bool check_greeting(struct frame *frame, bool wants_uplink, struct error *error)
{
    struct job_result failure;
    if (frame->message == MESSAGE_FINISHED && job_result_decode(&frame->body, &failure))
        return fail(error, "%s", failure.reason.message);
    if (frame->message != MESSAGE_HELLO || cursor_u32(&frame->body) != AGENT_PROTOCOL_VERSION)
        return fail(
            error,
            "the emulated host is from another version; end it with `cordon emulate --stop`");
    if (wants_uplink && !cursor_u32(&frame->body))
        return fail(error, "the emulated host is running without an uplink; end it first with "
                           "`cordon emulate --stop`");
    return true;
}

static bool join(struct channel *channel, const struct emulated_command *command,
                 struct error *error)
{
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int folder = rendezvous_open(command->model, &path, error);
    if (folder < 0)
        return false;
    /* A keeper that was just leaving hangs up without a word. */
    for (int attempt = 0; attempt < CONNECT_ATTEMPTS; attempt++) {
        int fd = connect_or_start(folder, command, error);
        if (fd < 0)
            return false;
        struct frame frame;
        *channel = channel_open(fd, FRAME_DATA_MAX);
        if (await_frame(channel, &frame))
            return check_greeting(&frame, command->uplink, error);
        channel_close(channel);
    }
    return fail(error, "the emulated host does not start; see %s/" KEEPER_LOG, path);
}

static uint32_t terminal_streams(bool forward_stdin)
{
    uint32_t streams = 0;
    for (enum stream stream = STREAM_STDOUT; stream < STREAM_COUNT; stream++)
        streams |= isatty((int)stream) ? 1U << stream : 0;
    /* A terminal that echoes needs somewhere to echo to. */
    return streams && forward_stdin && isatty(STDIN_FILENO) ? streams | 1U << STREAM_STDIN
                                                            : streams;
}

static void begin(struct remote_job *job, struct channel *channel,
                  const struct emulated_command *command, const char *folder)
{
    /* A job in the background must not take the shell's keys. */
    bool forward_stdin = command->forward_stdin && (!isatty(STDIN_FILENO) || terminal_is_ours());
    struct exec_request request = {
        .arguments = *command->arguments,
        .environment.items = environ,
        .folder = folder,
        .umask = umask(0),
        .forward_stdin = forward_stdin,
        .terminal_streams = command->terminal ? terminal_streams(forward_stdin) : 0,
        .size = terminal_size(),
    };
    umask(request.umask);
    while (environ[request.environment.count])
        request.environment.count++;
    request.terminal_untranslated =
        !(request.terminal_streams & 1U << STREAM_STDIN && terminal_enter_raw());

    AUTO_BUFFER struct buffer body = {0};
    exec_request_encode(&request, &body);
    struct endpoint endpoints[] = {
        forward_stdin ? endpoint_share(STDIN_FILENO, O_RDONLY) : NO_ENDPOINT,
        endpoint_share(STDOUT_FILENO, O_WRONLY),
        endpoint_share(STDERR_FILENO, O_WRONLY),
    };
    remote_job_begin(job, channel, JOB_ID, MESSAGE_EXEC, &body, endpoints);
}

/* Returns a signal that came when the command was no longer there to take it, or 0. */
static int attend(struct remote_job *job, int signals)
{
    struct channel *channel = job->channel;
    while (!((job->finished || channel->closed) && remote_job_drained(job))) {
        TURN(turn);
        channel_watch(channel, &turn);
        remote_job_watch(job, &turn);
        turn_watch(&turn, signals, POLLIN);
        turn_wait(&turn);

        channel_advance(channel, &turn);
        for (struct frame frame; channel_receive(channel, &frame);)
            remote_job_handle(job, &frame);
        remote_job_advance(job, &turn);
        int number = turn_ready(&turn, signals, POLLIN) ? signals_next(signals) : 0;
        if (number == SIGWINCH)
            remote_job_resize(job, terminal_size());
        else if (number && (job->finished || channel->closed))
            return number;
        else if (number)
            remote_job_signal(job, number);
    }
    return 0;
}

int emulated_run(const struct emulated_command *command, struct error *error)
{
    __attribute__((cleanup(channel_close))) struct channel channel = {.fd = -1};
    AUTO_FREE char *folder = getcwd(NULL, 0);
    if (!folder)
        error_set_errno(error, "cannot find the working folder");
    if (!folder || !emulated_path_is_visible(folder, error) || !join(&channel, command, error))
        return -1;

    AUTO_CLOSE int signals = signals_open(forwarded_signals);
    __attribute__((cleanup(remote_job_close))) struct remote_job job;
    begin(&job, &channel, command, folder);
    int number = attend(&job, signals);
    terminal_restore();
    if (number)
        return STATUS_SIGNAL_BASE + number;
    if (!job.finished)
        error_set(error, "the emulated host ended while the command ran");
    if (!job.finished || !remote_job_check_streams(&job, error))
        return -1;
    if (job.result.reason.message[0])
        say("%s", job.result.reason.message);
    return job_result_status(&job.result);
}

bool emulated_stop(const struct host_model *model, struct error *error)
{
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int folder = rendezvous_open(model, &path, error);
    int fd = folder < 0 ? -1 : socket_connect_in(folder, KEEPER_SOCKET);
    if (fd < 0)
        return folder >= 0;
    __attribute__((cleanup(channel_close))) struct channel channel =
        channel_open(fd, FRAME_DATA_MAX);
    channel_send_message(&channel, 0, MESSAGE_KILL_ALL, NULL);
    for (struct frame frame; await_frame(&channel, &frame);)
        ;
    return true;
}
