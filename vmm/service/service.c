#include "service/service.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/meeting.h"
#include "base/path.h"
#include "base/status.h"
#include "base/text.h"
#include "control/registry.h"
#include "service/serve.h"
#include "supervisor/records.h"
#include "supervisor/result.h"
#include "supervisor/secrets.h"

/* A name may be used again, and this second link to the socket is never another sandbox's. */
static char *own_socket_path(const struct service *service)
{
    AUTO_FREE char *link = heap_format("/proc/self/fd/%d", service->entry);
    AUTO_FREE char *folder = read_link(AT_FDCWD, link);
    return heap_format("%s/" ENTRY_SOCKET "-%s", folder ?: link, service->run.sandbox.audit.run_id);
}

static bool link_own_socket(const struct service *service, struct error *error)
{
    AUTO_FREE char *path = own_socket_path(service);
    return linkat(service->entry, ENTRY_SOCKET, service->entry, path_name(path), 0) == 0 ||
           fail_errno(error, "cannot make the sandbox's control socket");
}

bool service_publish(struct service *service, const char *state, json_t *result,
                     struct error *error)
{
    const struct sandbox *sandbox = &service->run.sandbox;
    const struct policy *policy = sandbox->policy;
    AUTO_FREE char *socket = own_socket_path(service);
    return entry_publish(
        service->entry,
        json_pack("{ss? ss ss ss si so so so si sI so so so so?}", "group",
                  sandbox->membership.group, "name", sandbox->options->name, "state", state, "id",
                  sandbox->audit.run_id, "pid", getpid(), "started", json_time(service->started),
                  "image", json_text(policy->image), "policy", json_text(policy->file.path), "cpus",
                  (int)policy->cpus, "memory", (json_int_t)policy->memory, "labels",
                  labels_json(&sandbox->options->labels), "audit_log",
                  json_text(sandbox->audit.path), "socket", json_text(socket), "result", result),
        error);
}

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

static void release_stream(int fd)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, fd);
}

static bool come_up(struct service *service, const struct policy *policy,
                    const struct start_options *options, int news)
{
    struct run *run = &service->run;
    struct error error;
    if (!open_entry(service, options->name, &error)) {
        run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
        return false;
    }
    if (!run_start(run, policy, options))
        return false;
    /* If the caller has gone by now, nobody would learn the sandbox's name. */
    if (!link_own_socket(service, &error) || !service_publish(service, "running", NULL, &error) ||
        !((chdir("/") == 0 && prctl(PR_SET_PDEATHSIG, 0) == 0 && write_all(news, "", 1)) ||
          fail_errno(&error, "cannot leave the command that started it"))) {
        run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
        return false;
    }
    return true;
}

static int supervise(const struct policy *policy, const struct start_options *options, int news)
{
    static struct service service = {.entry = -1};
    struct run *run = &service.run;
    service.started = clock_read(CLOCK_REALTIME);
    run_begin(run);
    bool ready = come_up(&service, policy, options, news);
    if (ready) {
        release_stream(STDERR_FILENO);
        close(news);
        if (options->snapshot)
            snapshot_free(options->snapshot);
        malloc_trim(0);
        kernel_log_copy_to(&run->sandbox.vm.log, journal_add, &service.journal);
        run->sandbox.gateway.traffic.listener = journal_add;
        run->sandbox.gateway.traffic.context = &service.journal;
        service_serve(&service);
    }

    struct error ignored;
    if (ready)
        service_publish(&service, "stopping", NULL, &ignored);
    if (run->sandbox.policy)
        run_finish(run);
    json_auto_t *result = run_result(run);
    if (ready)
        service_publish(&service, "stopping", json_incref(result), &ignored);
    run_close(run);
    /* One that ended by itself keeps its entry, so that its owner can learn how. */
    if ((service_answer_stops(&service, result) || !ready) && service.entry >= 0) {
        descriptor_close(&service.listener);
        entry_release(service.registry, options->name, &service.entry);
    }
    return result_explain(result);
}

/* A supervisor outlives its caller, and must hold none of the caller's pipes or locks, nor the ends
 * of other members' links. */
static void shed_descriptors(const struct start_options *options, int news, int tether)
{
    int kept[3 + PART_COUNT + GROUP_MEMBERS_MAX] = {news, tether};
    size_t count = 2;
    for (size_t i = 0; options->snapshot && i < PART_COUNT; i++)
        kept[count++] = options->snapshot->parts[i];
    if (options->membership)
        kept[count++] = options->membership->log->fd;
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
    release_stream(STDIN_FILENO);
    release_stream(STDOUT_FILENO);
    raise_descriptor_limit();
}

bool service_launch(struct launch *launch, const struct policy *policy,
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
        _exit(supervise(policy, options, teller));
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
