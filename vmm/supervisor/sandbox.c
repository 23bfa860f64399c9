#include "supervisor/sandbox.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "base/text.h"
#include "image/scratch_disk.h"
#include "policy/ceiling.h"
#include "protocol/terminal.h"
#include "supervisor/devices.h"
#include "supervisor/host.h"
#include "supervisor/records.h"

_Static_assert((int)POLICY_SECTIONS_MAX <= (int)SETUP_INPUTS_MAX, "every input reaches the guest");

/* Only a guest that is stuck takes this long, even in an emulated host under load. */
enum { BOOT_SECONDS_MAX = 120 };

struct sandbox sandbox_new(const struct policy *policy, const struct start_options *options)
{
    return (struct sandbox){
        .policy = policy,
        .options = options,
        .machine = machine_for_policy(policy),
        .audit = audit_log_new(),
        .kvm = -1,
        .kernel = NO_KERNEL,
        .image = NO_IMAGE,
        .input_disk = -1,
        .vm = NO_VM,
        .signals = signals_open(forwarded_signals),
        .suspensions = signals_open((const int[]){SIGTSTP, SIGTTIN, SIGTTOU, 0}),
    };
}

bool signal_stops(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

struct outcome outcome_of_stop(int number)
{
    struct outcome outcome =
        outcome_of_host(OUTCOME_STOPPED, "stopped by SIG%s", sigabbrev_np(number));
    outcome.signal = number;
    return outcome;
}

struct outcome outcome_of_life_limit(const struct sandbox *sandbox)
{
    return outcome_of_host(OUTCOME_TIMEOUT,
                           "the sandbox reached its time limit of %gs; raise `time` under [limits]",
                           (double)sandbox->policy->time_limit / SECOND);
}

static int pending_stop(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (const int *number = forwarded_signals; *number; number++)
        if (signal_stops(*number) && sigismember(&pending, *number))
            return *number;
    return 0;
}

static bool is_interrupted(void)
{
    return pending_stop();
}

static bool pack_input(struct sandbox *sandbox, struct erofs_writer *disk, uint32_t index,
                       struct error *error)
{
    const struct policy_input *input = &sandbox->policy->inputs[index];
    struct packed_input *packed = &sandbox->inputs[index];
    struct input_source source = {input->from, path_name(input->path), &input->exclude,
                                  &sandbox->options->reserved, is_interrupted};
    if (!input_disk_add(disk, index, &source, packed, error))
        return fail_within(error, "[input %s]", input->name);
    if (packed->skipped > 0)
        say("[input %s]: left out %s, and any other socket, pipe or device", input->name,
            packed->first_skipped);
    return record_input(&sandbox->audit, input, packed, error);
}

static bool pack_inputs(struct sandbox *sandbox, struct error *error)
{
    if (sandbox->policy->input_count == 0)
        return true;
    sandbox->inputs = heap_zeroed(sandbox->policy->input_count * sizeof *sandbox->inputs);
    AUTO_CLOSE int file = scratch_file_make(error);
    if (file < 0)
        return false;
    __attribute__((cleanup(erofs_free))) struct erofs_writer disk = erofs_begin(file);
    for (uint32_t i = 0; i < sandbox->policy->input_count; i++)
        if (!pack_input(sandbox, &disk, i, error))
            return false;
    /* The monitor gets a descriptor that cannot write. */
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", file);
    sandbox->input_disk = erofs_finish(&disk) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return sandbox->input_disk >= 0 || fail_errno(error, "cannot write the input disk");
}

static bool prepare(struct sandbox *sandbox, struct error *error)
{
    const struct policy *policy = sandbox->policy;
    if (!ceiling_read(CEILING_PATH, &sandbox->waivers, error) ||
        !image_open(&sandbox->image, policy->image, error) ||
        !kernel_open(&sandbox->kernel, policy->kernel, error))
        return false;
    sandbox->kvm = host_open_kvm(policy->kernel, error);
    return sandbox->kvm >= 0 &&
           audit_log_open(&sandbox->audit, sandbox->options->audit_path, error) &&
           record_start(sandbox, error) && pack_inputs(sandbox, error);
}

bool sandbox_prepare(struct sandbox *sandbox, struct outcome *failure)
{
    struct error error;
    if (prepare(sandbox, &error))
        return true;
    *failure = pending_stop() ? outcome_of_stop(pending_stop())
                              : outcome_of_host(OUTCOME_ERROR, "%s", error.message);
    return false;
}

void sandbox_begin_job(struct sandbox *sandbox, struct remote_job *job, enum message message,
                       const struct buffer *body, const struct endpoint endpoints[STREAM_COUNT])
{
    remote_job_begin(job, &sandbox->vm.channel, ++sandbox->last_job, message, body, endpoints);
}

/* A stopped supervisor keeps no deadline, so its guest must not run on. */
static void suspend(struct sandbox *sandbox)
{
    vm_signal(&sandbox->vm, SIGSTOP);
    raise(SIGSTOP);
    vm_signal(&sandbox->vm, SIGCONT);
}

int sandbox_turn(struct sandbox *sandbox, struct remote_job *job, int64_t deadline)
{
    TURN(turn);
    turn_wake_at(&turn, deadline);
    turn_watch(&turn, sandbox->signals, POLLIN);
    turn_watch(&turn, sandbox->suspensions, POLLIN);
    if (!vm_has_ended(&sandbox->vm))
        vm_watch(&sandbox->vm, &turn);
    if (job)
        remote_job_watch(job, &turn);
    turn_wait(&turn);

    if (turn_ready(&turn, sandbox->suspensions, POLLIN) && signals_next(sandbox->suspensions))
        suspend(sandbox);
    vm_advance(&sandbox->vm, &turn);
    for (struct frame frame; vm_receive(&sandbox->vm, &frame);) {
        if (job && frame.job == job->id)
            remote_job_handle(job, &frame);
        else
            channel_reject(&sandbox->vm.channel, "it spoke of a job that was not running");
    }
    if (job)
        remote_job_advance(job, &turn);
    return turn_ready(&turn, sandbox->signals, POLLIN) ? signals_next(sandbox->signals) : 0;
}

/* Waits for the job to finish or, without one, for the agent's greeting. */
static bool await_boot_step(struct sandbox *sandbox, struct remote_job *job, int64_t boot_deadline,
                            struct outcome *failure)
{
    while (job ? !job->finished : !sandbox->vm.greeted) {
        int number = 0;
        if (vm_has_ended(&sandbox->vm))
            *failure = sandbox->vm.end;
        else if (clock_now() >= sandbox->deadline)
            *failure = outcome_of_life_limit(sandbox);
        else if (clock_now() >= boot_deadline)
            *failure = outcome_of_host(
                OUTCOME_GUEST_CRASH, "the guest did not start within %d seconds", BOOT_SECONDS_MAX);
        else if (signal_stops(
                     number = sandbox_turn(sandbox, job, MIN(sandbox->deadline, boot_deadline))))
            *failure = outcome_of_stop(number);
        else
            continue;
        return false;
    }
    return true;
}

static void encode_setup(const struct sandbox *sandbox, struct buffer *body)
{
    const struct policy *policy = sandbox->policy;
    struct setup_request request = {.wall_clock = clock_read(CLOCK_REALTIME),
                                    .user = sandbox->options->user,
                                    .input_count = (uint32_t)policy->input_count};
    for (size_t i = 0; i < policy->input_count; i++)
        request.inputs[i] = (struct setup_input){policy->inputs[i].path,
                                                 policy->inputs[i].owner ?: sandbox->options->user};
    for (size_t i = 0; i < policy->output_count; i++)
        if (policy->outputs[i].path)
            string_list_add(&request.output_folders, policy->outputs[i].path);
    setup_request_encode(&request, body);
    string_list_free(&request.output_folders);
}

static bool start_vm(struct sandbox *sandbox, struct error *error)
{
    AUTO_CLOSE int scratch = scratch_disk_make(sandbox->policy->disk, error);
    struct vm_files files = {sandbox->kvm, &sandbox->kernel, sandbox->image.fd, scratch,
                             sandbox->input_disk};
    sandbox->deadline = deadline_after(sandbox->policy->time_limit);
    /* The log reaches the disk while the guest boots, and before it is given anything to do. */
    return scratch >= 0 &&
           vm_start(&sandbox->vm, &sandbox->machine, &files, sandbox->waivers, error) &&
           audit_log_sync(&sandbox->audit, error);
}

bool sandbox_boot(struct sandbox *sandbox, struct outcome *failure)
{
    struct error error;
    if (!start_vm(sandbox, &error)) {
        *failure = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
        return false;
    }
    int64_t boot_deadline = deadline_after(BOOT_SECONDS_MAX * SECOND);
    if (!await_boot_step(sandbox, NULL, boot_deadline, failure))
        return false;

    AUTO_BUFFER struct buffer body = {0};
    __attribute__((cleanup(remote_job_close))) struct remote_job job;
    encode_setup(sandbox, &body);
    sandbox_begin_job(sandbox, &job, MESSAGE_SETUP, &body,
                      (struct endpoint[]){NO_ENDPOINT, NO_ENDPOINT, NO_ENDPOINT});
    if (!await_boot_step(sandbox, &job, boot_deadline, failure))
        return false;
    job.result.end = job_result_status(&job.result) == 0 ? JOB_EXITED : JOB_FAILED;
    *failure = outcome_of_job(&job.result, sandbox->policy->memory);
    return job.result.end == JOB_EXITED;
}

void sandbox_close(struct sandbox *sandbox)
{
    vm_close(&sandbox->vm);
    for (size_t i = 0; sandbox->inputs && i < sandbox->policy->input_count; i++)
        packed_input_free(&sandbox->inputs[i]);
    free(sandbox->inputs);
    descriptor_close(&sandbox->input_disk);
    image_close(&sandbox->image);
    kernel_close(&sandbox->kernel);
    descriptor_close(&sandbox->kvm);
    descriptor_close(&sandbox->signals);
    descriptor_close(&sandbox->suspensions);
    audit_log_close(&sandbox->audit);
}
