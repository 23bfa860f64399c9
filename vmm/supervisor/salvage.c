#include "supervisor/salvage.h"

#include "base/descriptor.h"

#include "supervisor/devices.h"
#include "supervisor/host.h"
#include "supervisor/jobs.h"
#include "supervisor/users_kernel.h"

enum { START_SECONDS_MAX = 120 };

bool salvage_is_possible(const struct sandbox *sandbox)
{
    return sandbox->kernel.release && sandbox->scratch_disk >= 0 && !sandbox->audit.broken &&
           !sandbox->is_told_to_stop && host_kind() != HOST_PVM;
}

/* The sandbox's own deadline has no hold on this, as it has none on any copy of an output. */
static bool await(struct sandbox *sandbox, const bool *done, struct error *error)
{
    for (int64_t deadline = deadline_after(START_SECONDS_MAX * SECOND); !*done;) {
        if (vm_has_ended(&sandbox->vm))
            return fail(error, "%s", sandbox->vm.end.reason.message);
        if (clock_now() >= deadline)
            return fail(error, "it did not start within %d seconds", START_SECONDS_MAX);
        if ((sandbox->is_told_to_stop = signal_stops(sandbox_turn(sandbox, deadline))))
            return fail(error, "interrupted");
    }
    return true;
}

static bool set_up(struct sandbox *sandbox, struct error *error)
{
    AUTO_BUFFER struct buffer body = {0};
    struct setup_request request = {.wall_clock = clock_read(CLOCK_REALTIME),
                                    .disk_use = DISK_SALVAGED};
    struct remote_job job;
    while (request.input_count < sandbox->input_count) {
        request.inputs[request.input_count].path = sandbox->inputs[request.input_count].path;
        request.input_count++;
    }
    setup_request_encode(&request, &body);
    sandbox_begin_job(sandbox, &job, MESSAGE_SETUP, &body, NO_ENDPOINTS);
    bool answered = await(sandbox, &job.finished, error);
    sandbox_end_job(sandbox, &job);
    return answered &&
           (job_result_status(&job.result) == 0 || fail(error, "%s", job.result.reason.message));
}

/* What a tripwire watches stays watched, and the first read of it ends this guest. */
static bool start(struct salvage *salvage, struct error *error)
{
    struct sandbox *sandbox = salvage->sandbox;
    const struct watch *watch = &sandbox->tripwires.watch;
    __attribute__((cleanup(kernel_close))) struct kernel kernel = NO_KERNEL;
    AUTO_CLOSE int disk = reopen_read_only(sandbox->scratch_disk);
    salvage->machine = machine_for_policy(
        &(struct policy){.cpus = 1, .memory = sandbox->policy->memory}, sandbox->input_count > 0);
    salvage->machine.devices[SLOT_SCRATCH].read_only = true;
    struct vm_files files = {sandbox->kvm,        &kernel, -1, sandbox->image.fd, disk,
                             sandbox->input_disk, -1,      -1};
    struct vm_duties duties = {.takes_orders = watch->table.count > 0,
                               .watched = watch->fd,
                               .watched_count = watch->table.count,
                               .cgroup = &sandbox->cgroup};
    return (disk >= 0 || fail_errno(error, "cannot open the disk again")) &&
           kernel_open_for(&kernel, &(struct policy){0}, sandbox->waivers, error) &&
           audit_log_write(&sandbox->audit, "salvage",
                           json_pack("{so}", "devices", machine_devices_json(&salvage->machine)),
                           error) &&
           vm_start(&sandbox->vm, &salvage->machine, &files, duties, sandbox->waivers, error);
}

bool salvage_begin(struct salvage *salvage, struct sandbox *sandbox, struct error *error)
{
    /* The guest cannot hide a last read or fault behind its end. */
    if (!vm_has_ended(&sandbox->vm))
        sandbox->is_told_to_stop = signal_stops(sandbox_turn(sandbox, 0));
    tripwires_advance(sandbox);
    vm_end(&sandbox->vm, outcome_of_host(OUTCOME_ERROR, "the guest no longer answers"));
    helper_end(&sandbox->vm.monitor);
    *salvage = (struct salvage){sandbox, .lost = sandbox->vm};
    sandbox->vm = NO_VM;
    sandbox->job_count = 0;
    sandbox->paused = false;
    sandbox->is_salvaging = true;
    return start(salvage, error) && await(sandbox, &sandbox->vm.greeted, error) &&
           set_up(sandbox, error);
}

void salvage_end(struct salvage *salvage)
{
    struct sandbox *sandbox = salvage->sandbox;
    if (!sandbox)
        return;
    vm_close(&sandbox->vm);
    sandbox->vm = salvage->lost;
    sandbox->job_count = 0;
    sandbox->is_salvaging = false;
}
