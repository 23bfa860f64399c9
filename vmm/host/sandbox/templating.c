#include "host/sandbox/templating.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/param.h>

#include "host/images/builtin.h"
#include "host/sandbox/scratch_disk.h"
#include "host/sandbox/waiting.h"
#include "host/snapshot/working_set.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"

/* How long to wait for another process that is making a template, and how long between looks. */
#define TEMPLATE_WAIT (30 * SECOND)
#define FIRST_PAUSE (5 * MILLISECOND)
#define LONGEST_PAUSE (250 * MILLISECOND)

bool templating_was_final(const struct sandbox *sandbox, const struct outcome *failure)
{
    bool crashed = failure->kind == OUTCOME_GUEST_CRASH && sandbox_phase(sandbox) == PHASE_BOOTING;
    return failure->kind == OUTCOME_STOPPED || crashed;
}

/* Its guest has no disk or wire behind its devices, and is told nothing. */
static bool save_fresh_machine(struct sandbox *sandbox, int file, int empty,
                               struct outcome *failure)
{
    struct vm_files files = {sandbox_plan(sandbox)->kvm,
                             &sandbox_plan(sandbox)->kernel,
                             -1,
                             empty,
                             empty,
                             empty,
                             empty,
                             -1,
                             empty};
    bool saved = sandbox_start_vm(sandbox, &sandbox_plan(sandbox)->machine, &files,
                                  (struct vm_duties){.takes_orders = true}, &failure->reason) &&
                 boot_await(sandbox, NULL, failure) &&
                 sandbox_save(sandbox, MONITOR_SAVE, file, -1, &failure->reason);
    /* A user's kernel would only fail again, and as slowly. Its machine is kept for its log. */
    if (!sandbox_plan(sandbox)->kernel.is_users || failure->kind != OUTCOME_GUEST_CRASH)
        sandbox_drop_vm(sandbox);
    return saved;
}

static bool run_job(struct sandbox *sandbox, enum message message, const struct buffer *body,
                    int empty, struct outcome *failure)
{
    struct remote_job job;
    struct endpoint endpoints[] = {NO_ENDPOINT, endpoint_own(fcntl(empty, F_DUPFD_CLOEXEC, 0)),
                                   NO_ENDPOINT};
    sandbox_begin_job(sandbox, &job, message, body, endpoints);
    bool answered = boot_await(sandbox, &job, failure);
    sandbox_end_job(sandbox, &job);
    return answered && job_result_status(&job.result) == 0;
}

/* A copy of the machine runs `echo` from Cordon's own image, and is thrown away. What it touched is
 * most of what any start will. */
static bool rehearse(struct sandbox *sandbox, int file, int empty, struct outcome *failure)
{
    AUTO_CLOSE int image = -1;
    struct error *error = &failure->reason;
    AUTO_CLOSE int frozen = reopen_read_only(file);
    AUTO_CLOSE int scratch = scratch_disk_make(sandbox_plan(sandbox)->policy->disk, error);
    AUTO_BUFFER struct buffer setup = {0};
    AUTO_BUFFER struct buffer exec = {0};
    setup_request_encode(&(struct setup_request){.wall_clock = clock_read(CLOCK_REALTIME),
                                                 .hostname = DEFAULT_HOSTNAME,
                                                 .named_address = INADDR_LOOPBACK},
                         &setup);
    exec_request_encode(&(struct exec_request){.arguments = {(char *[]){"/bin/echo", NULL}, 1}},
                        &exec);
    json_auto_t *manifest =
        frozen < 0 || scratch < 0 ? NULL : image_open_builtin("cordon/base:latest", &image, error);
    if (!manifest)
        return false;
    struct vm_files files = {sandbox_plan(sandbox)->kvm,
                             &sandbox_plan(sandbox)->kernel,
                             frozen,
                             image,
                             scratch,
                             empty,
                             empty,
                             sandbox_plan(sandbox)->kernel.modules,
                             empty};
    bool works = sandbox_start_vm(sandbox, &sandbox_plan(sandbox)->machine, &files,
                                  (struct vm_duties){0}, error) &&
                 run_job(sandbox, MESSAGE_SETUP, &setup, empty, failure) &&
                 run_job(sandbox, MESSAGE_EXEC, &exec, empty, failure);
    if (works)
        working_set_record(file, sandbox_vm(sandbox)->monitor.pid);
    sandbox_drop_vm(sandbox);
    return works;
}

/* Neither machine gets anything of the sandbox's, and both are gone before the file gets its name.
 * So no task's data or doing can be in a template. */
static void make_template(struct sandbox *sandbox, const struct template *template,
                          struct outcome *failure)
{
    AUTO_CLOSE int file = template_begin(template);
    AUTO_CLOSE int empty = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (file < 0 || empty < 0 ||
        (save_fresh_machine(sandbox, file, empty, failure) &&
         rehearse(sandbox, file, empty, failure) && !template_publish(template, file)))
        error_set_errno(&failure->reason, "none can be kept in the cache folder");
}

int sandbox_obtain_template(struct sandbox *sandbox, const struct template *template,
                            struct outcome *failure)
{
    int frozen = template_open(template);
    int64_t pause = FIRST_PAUSE;
    for (int64_t deadline = deadline_after(TEMPLATE_WAIT); frozen < 0 && clock_now() < deadline;) {
        AUTO_CLOSE int lock = folder_lock(template->folder, LOCK_EX | LOCK_NB);
        if (lock < 0 && errno != EWOULDBLOCK) {
            error_set(&failure->reason, "none can be kept in the cache folder");
            break;
        }
        int number = lock < 0 ? sandbox_turn(sandbox, deadline_after(pause)) : 0;
        pause = MIN(pause * 3 / 2, LONGEST_PAUSE);
        if (signal_stops(number)) {
            *failure = outcome_of_stop(number);
            break;
        }
        frozen = template_open(template);
        if (frozen < 0 && lock >= 0) {
            make_template(sandbox, template, failure);
            return templating_was_final(sandbox, failure) ? -1 : template_open(template);
        }
    }
    return frozen;
}
