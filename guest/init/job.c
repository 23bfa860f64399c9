#include "init/job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init/cgroup.h"
#include "init/container.h"
#include "init/fatal_signals.h"
#include "init/job_streams.h"
#include "init/service.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"

void job_send_result(struct channel *channel, uint32_t id, const struct job_result *result)
{
    AUTO_BUFFER struct buffer body = {0};
    job_result_encode(result, &body);
    channel_send_message(channel, id, MESSAGE_FINISHED, &body);
}

static _Noreturn void become_job(const struct job_plan *plan, const struct job_streams *streams,
                                 int failure_pipe)
{
    struct job_result failure = {.end = JOB_FAILED};
    signals_reset();
    setsid();
    if (job_streams_adopt(streams, &failure.reason))
        plan->run(plan->context, &failure);
    write_all(failure_pipe, &failure, sizeof failure);
    _exit(STATUS_FAILED);
}

static pid_t fork_job(const struct job *job, const struct job_plan *plan, int failure_pipe)
{
    if (role_is_containers(job->role))
        return container_fork(plan->streams, job->cgroup, failure_pipe);
    if (job->role == CONTAINER_SERVICE)
        return service_fork(plan->streams->container, job->cgroup);
    return plan->is_command ? service_fork_beside(job->cgroup) : cgroup_fork(job->cgroup, 0);
}

static bool start_process(struct job *job, const struct job_plan *plan, struct job_streams *streams,
                          struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "cannot make a pipe");
    job->failure_pipe = ends[0];
    AUTO_CLOSE int failure_writer = ends[1];

    if (job->role == CONTAINER_JOINS) {
        job->cgroup = fcntl(container_cgroup(plan->streams->container), F_DUPFD_CLOEXEC, 0);
        job->earlier_oom_kills = cgroup_oom_kills(job->cgroup);
    } else {
        job->cgroup = cgroup_make_for_job(plan->parent_cgroup, job->serial);
    }
    job->pid = job->cgroup < 0 ? -1 : fork_job(job, plan, failure_writer);
    if (job->pid == 0)
        become_job(plan, streams, failure_writer);
    if (job->pid < 0 && errno == EEXIST)
        return fail(error, "the sandbox has a PID 1 already; wait for that command to end");
    return job->pid > 0 || fail_errno(error, "cannot start a process in the guest");
}

static void announce(struct job *job)
{
    job->started = true;
    channel_send_message(job->channel, job->id, MESSAGE_STARTED, NULL);
}

/* Returns whether the process has said why it failed, now or before. */
static bool take_reports(struct job *job)
{
    ssize_t size;
    for (struct job_result report;
         (size = read(job->failure_pipe, &report, sizeof report)) == sizeof report;) {
        if (report.end != JOB_EXITED)
            job->result = report;
        else if (!job->reported)
            announce(job);
    }
    bool failed = job->result.end != JOB_EXITED;
    /* A service closes the pipe by executing its program. One that cannot is not restarted. */
    if (job->role == CONTAINER_SERVICE && failed)
        cgroup_kill(job->cgroup);
    else if (job->role == CONTAINER_SERVICE && size == 0 && !job->started && !job->reported)
        announce(job);
    return failed;
}

struct job *job_begin(const struct job_plan *plan, struct error *error)
{
    struct job *job = heap_zeroed(sizeof *job);
    *job = (struct job){.channel = plan->channel,
                        .id = plan->id,
                        .parent_cgroup = plan->parent_cgroup,
                        .cgroup = -1,
                        .serial = plan->serial,
                        .is_spared = plan->is_spared,
                        .role = plan->streams->role,
                        .failure_pipe = -1};
    struct job_streams streams;
    bool started = job_streams_open(&streams, plan->streams, error) &&
                   start_process(job, plan, &streams, error);

    job->terminal = descriptor_take(&streams.terminal);
    job->stdin_is_terminal = plan->streams->terminal_streams & 1U << STREAM_STDIN;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        struct stream_address address = {plan->channel, plan->id, stream};
        struct endpoint endpoint = endpoint_own(descriptor_take(&streams.ours[stream]));
        if (stream == STREAM_STDIN)
            job->input = receiver_open(address, endpoint);
        else
            job->outputs[stream - STREAM_STDOUT] = sender_open(address, endpoint);
        descriptor_close(&streams.theirs[stream]);
    }
    if (!started) {
        job_free(job);
        return NULL;
    }
    if (job->role == CONTAINER_NONE)
        announce(job);
    return job;
}

void job_watch(struct job *job, struct turn *turn)
{
    if (!job->started && job->pid > 0)
        turn_watch(turn, job->failure_pipe, POLLIN);
    receiver_watch(&job->input, turn);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        sender_watch(&job->outputs[i], turn);
}

static void expect_signal(const struct job *job)
{
    if (job->role == CONTAINER_SERVICE)
        fatal_signals_watch(job->pid);
}

/* The signals that a terminal sends go to the whole process group, as a terminal's would. A
 * container's command gets them alone. */
static void send_signal(const struct job *job, uint32_t number)
{
    bool to_group = !role_is_containers(job->role) &&
                    (number == SIGINT || number == SIGQUIT || number == SIGHUP);
    expect_signal(job);
    if (job->pid > 0 && number < NSIG && (!to_group || kill(-job->pid, (int)number) < 0))
        kill(job->pid, (int)number);
}

static void take_signal(const struct job *job, struct cursor *body)
{
    uint32_t number = cursor_u32(body);
    bool to_all = cursor_u32(body);
    if (to_all)
        cgroup_signal(job->cgroup, (int)number);
    else
        send_signal(job, number);
}

static void resize(const struct job *job, struct cursor *body)
{
    struct winsize size = {.ws_row = (uint16_t)cursor_u32(body)};
    size.ws_col = (uint16_t)cursor_u32(body);
    if (job->terminal >= 0)
        ioctl(job->terminal, TIOCSWINSZ, &size);
}

static void take_input(struct job *job, const struct frame *frame)
{
    if (job->stdin_is_terminal)
        expect_signal(job);
    /* A terminal has no end of file, but for Ctrl-D: one to end a partial line, one more for EOF.
     */
    if (frame->message == MESSAGE_END && job->stdin_is_terminal)
        receiver_handle(
            &job->input,
            &(struct frame){
                .message = MESSAGE_DATA,
                .body = cursor_over("\4\4", job->input.uncredited + 2 <= STREAM_WINDOW ? 2 : 0)},
            UINT64_MAX);
    receiver_handle(&job->input, frame, UINT64_MAX);
}

void job_handle(struct job *job, struct frame *frame)
{
    switch (frame->message) {
    case MESSAGE_SIGNAL:
        take_signal(job, &frame->body);
        break;
    case MESSAGE_RESIZE:
        resize(job, &frame->body);
        break;
    case MESSAGE_KILL:
        if (job->is_spared) {
            receiver_close(&job->input);
            break;
        }
        if (job->role != CONTAINER_JOINS)
            cgroup_kill(job->cgroup);
        send_signal(job, SIGKILL);
        break;
    case MESSAGE_DATA:
    case MESSAGE_END:
        take_input(job, frame);
        break;
    case MESSAGE_CREDIT:
    case MESSAGE_REFUSE:
        if (frame->message == MESSAGE_REFUSE)
            expect_signal(job);
        if (frame->stream != STREAM_STDIN)
            sender_handle(&job->outputs[frame->stream - STREAM_STDOUT], frame);
        /* Nobody is watching the terminal any more: hang it up. */
        if (frame->message == MESSAGE_REFUSE && job->terminal >= 0)
            send_signal(job, SIGHUP);
        break;
    default:
        break;
    }
}

void job_stopped(struct job *job, int wait_status)
{
    job->fatal_signal = fatal_signals_take_stop(job->pid, wait_status);
}

void job_exited(struct job *job, int wait_status)
{
    job->pid = 0;
    if (job->fatal_signal)
        wait_status = W_EXITCODE(0, job->fatal_signal);
    if (!take_reports(job)) {
        bool signaled = WIFSIGNALED(wait_status);
        job->result = (struct job_result){
            .end = signaled ? JOB_SIGNALED : JOB_EXITED,
            .code = (uint32_t)(signaled ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status)),
        };
    }
    if (job->role == CONTAINER_SERVICE)
        service_ended(job->started);
    if (job->role == CONTAINER_FIRST)
        container_ended(job->id);
    job->result.oom_kills = cgroup_oom_kills(job->cgroup) - job->earlier_oom_kills;
    receiver_close(&job->input);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        sender_finish(&job->outputs[i]);
}

void job_disown(struct job *job)
{
    job->reported = true;
    receiver_close(&job->input);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        job->outputs[i].discarding = true;
}

bool job_advance(struct job *job, const struct turn *turn)
{
    if (!job->started && job->pid > 0)
        take_reports(job);
    if (job->pid > 0 && !job->reported)
        receiver_advance(&job->input);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        sender_advance(&job->outputs[i], turn);
    if (job->pid == 0 && !job->reported && sender_done(&job->outputs[0]) &&
        sender_done(&job->outputs[1])) {
        job_send_result(job->channel, job->id, &job->result);
        job->reported = true;
    }
    return !job->reported || job->outputs[0].from.fd >= 0 || job->outputs[1].from.fd >= 0;
}

void job_free(struct job *job)
{
    receiver_close(&job->input);
    for (size_t i = 0; i < COUNT_OF(job->outputs); i++)
        sender_close(&job->outputs[i]);
    descriptor_close(&job->terminal);
    descriptor_close(&job->failure_pipe);
    descriptor_close(&job->cgroup);
    cgroup_remove_for_job(job->parent_cgroup, job->serial);
    free(job);
}
