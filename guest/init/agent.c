#include "init/agent.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init/cgroup.h"
#include "init/command.h"
#include "init/job.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

struct agent {
    struct channel channel;
    int jobs_cgroup;
    int unlimited_cgroup; /* for transfers, which must work whatever the task has left behind */
    const struct agent_hooks *hooks;
    struct job *jobs;
    bool frozen;
    /* A job's serial is its id plus the highest serial that an earlier supervisor's jobs had. */
    uint32_t earlier_serials, highest_serial;
};

struct launch {
    const struct agent_hooks *hooks;
    struct frame *frame;
    struct exec_request exec;
};

static void run_command(const void *context, struct job_result *failure)
{
    const struct launch *launch = context;
    if (launch->hooks->before_exec)
        launch->hooks->before_exec();
    command_execute(&launch->exec, failure);
}

static void run_transfer(const void *context, struct job_result *failure)
{
    const struct launch *launch = context;
    if (launch->hooks->transfer(launch->frame->message, &launch->frame->body, &failure->reason))
        _exit(0);
}

static void begin_job(struct agent *agent, struct frame *frame)
{
    struct launch launch = {agent->hooks, frame, {.forward_stdin = frame->message != MESSAGE_PACK}};
    bool is_command = frame->message == MESSAGE_EXEC;
    struct job_result failure = {.end = JOB_FAILED, .reason = {"the request is malformed"}};
    struct job *job = NULL;
    if (is_command ? exec_request_decode(&frame->body, &launch.exec)
                   : agent->hooks->transfer != NULL) {
        struct job_plan plan = {&agent->channel,
                                frame->job,
                                agent->earlier_serials + frame->job,
                                frame->message == MESSAGE_UNPACK,
                                is_command,
                                is_command ? agent->jobs_cgroup : agent->unlimited_cgroup,
                                &launch.exec,
                                is_command ? run_command : run_transfer,
                                &launch};
        agent->highest_serial = MAX(agent->highest_serial, plan.serial);
        job = job_begin(&plan, &failure.reason);
    }
    exec_request_free(&launch.exec);
    if (job) {
        job->next = agent->jobs;
        agent->jobs = job;
    } else {
        job_send_result(&agent->channel, frame->job, &failure);
    }
}

static bool set_up(struct agent *agent, struct frame *frame)
{
    struct setup_request request = {0};
    struct job_result result = {.end = JOB_FAILED, .reason = {"the request is malformed"}};
    if (agent->hooks->setup && setup_request_decode(&frame->body, &request) &&
        agent->hooks->setup(&request, &result.reason))
        result = (struct job_result){.end = JOB_EXITED};
    string_list_free(&request.output_folders);
    job_send_result(&agent->channel, frame->job, &result);
    return result.end == JOB_EXITED;
}

static void freeze(struct agent *agent, bool frozen)
{
    cgroup_freeze(agent->jobs_cgroup, frozen);
    agent->frozen = frozen;
}

static void disown_jobs(struct agent *agent)
{
    for (struct job *job = agent->jobs; job; job = job->next)
        job_disown(job);
    agent->earlier_serials = agent->highest_serial;
}

/* The jobs of a restored guest were another supervisor's. Their processes go on without it, but
 * only once they will draw other random bytes than their twins. */
static void set_up_and_thaw(struct agent *agent, struct frame *frame)
{
    if (agent->frozen)
        disown_jobs(agent);
    if (set_up(agent, frame) && agent->frozen)
        freeze(agent, false);
}

/* A frame may cross its job's end on the way here. An order to kill then still holds for all that
 * the command has started. */
static void pass_on(struct agent *agent, struct frame *frame)
{
    for (struct job *job = agent->jobs; job; job = job->next) {
        if (job->id == frame->job && !job->reported) {
            job_handle(job, frame);
            return;
        }
    }
    if (frame->message != MESSAGE_KILL)
        return;
    uint32_t serial = agent->earlier_serials + frame->job;
    AUTO_CLOSE int cgroup = cgroup_make_for_job(agent->jobs_cgroup, serial);
    cgroup_kill(cgroup);
    cgroup_remove_for_job(agent->jobs_cgroup, serial);
}

static void handle(struct agent *agent, struct frame *frame)
{
    switch (frame->message) {
    case MESSAGE_SETUP:
        set_up_and_thaw(agent, frame);
        break;
    case MESSAGE_FREEZE:
        freeze(agent, true);
        if (cursor_u32(&frame->body))
            sync();
        job_send_result(&agent->channel, frame->job, &(struct job_result){0});
        break;
    case MESSAGE_THAW:
        freeze(agent, false);
        break;
    case MESSAGE_CLOCK:
        if (agent->hooks->catch_up)
            agent->hooks->catch_up((int64_t)cursor_u64(&frame->body));
        break;
    case MESSAGE_EXEC:
    case MESSAGE_PACK:
    case MESSAGE_UNPACK:
    case MESSAGE_CONNECT:
        begin_job(agent, frame);
        break;
    case MESSAGE_ASK_IDLE:
        job_send_result(&agent->channel, frame->job,
                        &(struct job_result){.code = cgroup_is_populated(agent->jobs_cgroup)});
        break;
    case MESSAGE_KILL_ALL:
        kill(-1, SIGKILL);
        break;
    default:
        pass_on(agent, frame);
    }
}

static void reap(struct agent *agent)
{
    /* A fork bomb makes orphans as fast as they can be reaped; the host must still be heard. */
    enum { REAPS_PER_TURN = 256 };
    for (int count = 0; count < REAPS_PER_TURN; count++) {
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG);
        if (pid <= 0)
            return;
        for (struct job *job = agent->jobs; job; job = job->next)
            if (job->pid == pid)
                (WIFSTOPPED(status) ? job_stopped : job_exited)(job, status);
    }
    raise(SIGCHLD);
}

static void advance_jobs(struct agent *agent, const struct turn *turn)
{
    for (struct job **link = &agent->jobs; *link;) {
        struct job *job = *link;
        if (job_advance(job, turn)) {
            link = &job->next;
        } else {
            *link = job->next;
            job_free(job);
        }
    }
}

static void freeze_each_job(int jobs_cgroup)
{
    AUTO_STRINGS struct string_list names = {0};
    list_folder(jobs_cgroup, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *setting = path_join(names.items[i], "cgroup.freeze");
        write_setting(jobs_cgroup, setting, "1");
    }
}

/* Only a machine that a tripwire froze is let in again. Its task is there to be looked at. */
static void start_afresh(struct agent *agent)
{
    freeze_each_job(agent->jobs_cgroup);
    disown_jobs(agent);
    channel_close(&agent->channel);
    int fd = agent->hooks->reconnect();
    if (fd < 0)
        return;
    freeze(agent, false);
    agent->channel = channel_open(fd, FRAME_REQUEST_MAX);
    channel_send_number(&agent->channel, 0, MESSAGE_HELLO, 0, AGENT_PROTOCOL_VERSION);
}

void agent_serve(int fd, int jobs_cgroup, const struct agent_hooks *hooks)
{
    struct agent agent = {.channel = channel_open(fd, FRAME_REQUEST_MAX),
                          .jobs_cgroup = jobs_cgroup,
                          .unlimited_cgroup = openat(jobs_cgroup, "..", O_PATH | O_CLOEXEC),
                          .hooks = hooks};
    int children = signals_open((const int[]){SIGCHLD, 0});
    signal(SIGPIPE, SIG_IGN);
    channel_send_number(&agent.channel, 0, MESSAGE_HELLO, 0, AGENT_PROTOCOL_VERSION);

    while (!agent.channel.closed) {
        TURN(turn);
        channel_watch(&agent.channel, &turn);
        turn_watch(&turn, children, POLLIN);
        for (struct job *job = agent.jobs; job && !agent.frozen; job = job->next)
            job_watch(job, &turn);
        if (hooks->watch && !agent.frozen)
            hooks->watch(&turn);
        turn_wait(&turn);

        bool reaping = turn_ready(&turn, children, POLLIN) && signals_next(children);
        if (reaping) {
            reap(&agent);
            cgroup_remove_emptied();
        }
        if (hooks->report && !agent.frozen)
            hooks->report(&agent.channel, &turn, reaping);
        channel_advance(&agent.channel, &turn);
        for (struct frame frame; channel_receive(&agent.channel, &frame);)
            handle(&agent, &frame);
        if (!agent.frozen)
            advance_jobs(&agent, &turn);
        if (agent.channel.closed && hooks->reconnect)
            start_afresh(&agent);
    }
}
