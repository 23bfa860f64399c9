#include "host/launch/lasting.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/control/registry.h"
#include "host/launch/planning.h"
#include "host/launch/secret_values.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

static bool open_entry(struct service *service, const char *name, struct error *error)
{
    service->registry = registry_open(error);
    service->entry = service->registry < 0 ? -1 : entry_claim(service->registry, name, error);
    if (service->entry < 0)
        return false;
    service->listener = socket_listen_in(service->entry, ENTRY_SOCKET);
    return (service->listener >= 0 && fchmodat(service->entry, ENTRY_SOCKET, 0600, 0) == 0 &&
            descriptor_set_nonblocking(service->listener) &&
            journal_open(&service->journal, service->entry)) ||
           fail_errno(error, "cannot make the sandbox's control socket");
}

static _Noreturn void supervise(struct policy *policy, const struct start_options *options,
                                int news, int tether)
{
    struct duty duty = NO_DUTY;
    struct sandbox_plan *plan = &duty.service.run.plan;
    struct error error;
    duty.news = news;
    duty.tether = tether;
    duty.service.started = clock_read(CLOCK_REALTIME);
    *plan = sandbox_plan_new(policy, options);
    if (open_entry(&duty.service, options->name, &error))
        sandbox_plan_fill(plan, options);
    else
        sandbox_plan_fail(plan, &error);
    duty_hand_over(&duty);
}

/* A supervisor outlives its caller, and must hold none of the caller's pipes or locks, nor the ends
 * of other members' links. */
static void shed_descriptors(const struct start_options *options, int news, int tether)
{
    int kept[4 + PART_COUNT + GROUP_MEMBERS_MAX] = {news, tether};
    size_t count = 2;
    for (size_t i = 0; options->snapshot && i < PART_COUNT; i++)
        kept[count++] = options->snapshot->parts[i];
    if (options->membership) {
        kept[count++] = options->membership->log->fd;
        kept[count++] = options->membership->log->shared_file;
    }
    for (size_t i = 0; options->membership && i < options->membership->peer_count; i++)
        kept[count++] = options->membership->peers[i].socket;
    for (unsigned first = STDERR_FILENO + 1, next = 0; next != ~0U; first = next + 1) {
        next = ~0U;
        for (size_t i = 0; i < count; i++)
            if (kept[i] >= (int)first)
                next = MIN(next, (unsigned)kept[i]);
        if (next > first)
            close_range(first, next - 1, 0);
    }
}

static void leave_caller(pid_t caller, const struct tether *tether)
{
    setsid();
    signals_reset();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || !tether_tie(tether) || getppid() != caller)
        _exit(STATUS_FAILED);
    descriptor_release(STDIN_FILENO);
    descriptor_release(STDOUT_FILENO);
    raise_descriptor_limit();
}

bool service_launch(struct launch *launch, struct policy *policy,
                    const struct start_options *options, bool attached, struct error *error)
{
    int ends[2];
    secrets_forbid_core_files(policy); /* its environment may have them */
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int news = ends[0];
    AUTO_CLOSE int teller = ends[1];
    struct tether tether = NO_TETHER;
    if (attached && !tether_open(&tether, error))
        return false;
    pid_t caller = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        shed_descriptors(options, teller, tether.watched);
        leave_caller(caller, &tether);
        supervise(policy, options, teller, tether.watched);
    }
    if (pid < 0) {
        error_set_errno(error, "cannot start the sandbox's supervisor");
        tether_untie(&tether);
        return false;
    }
    *launch = (struct launch){pid, descriptor_take(&news), options->name, tether};
    return true;
}

int service_await(struct launch *launch)
{
    AUTO_CLOSE int news = descriptor_take(&launch->news);
    char byte;
    int status = 0;
    if (read_exact(news, &byte, sizeof byte))
        return 0;
    waitpid(launch->pid, &status, 0);
    if (WIFSIGNALED(status))
        say("the sandbox's supervisor was ended by signal %d", WTERMSIG(status));
    return WIFEXITED(status) && WEXITSTATUS(status) ? WEXITSTATUS(status) : STATUS_FAILED;
}
