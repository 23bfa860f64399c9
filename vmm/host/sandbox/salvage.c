#include "host/sandbox/salvage.h"

#include "host/images/builtin.h"
#include "host/sandbox/devices.h"
#include "host/sandbox/host.h"
#include "lib/base/descriptor.h"

enum { START_SECONDS_MAX = 120 };

bool salvage_is_possible(const struct sandbox *sandbox)
{
    return sandbox_plan(sandbox)->kernel.release && sandbox_life(sandbox)->scratch_disk >= 0 &&
           !sandbox_log(sandbox)->broken && !sandbox_life(sandbox)->is_interrupted &&
           host_kind() != HOST_PVM;
}

/* The sandbox's own deadline has no hold on this, as it has none on any copy of an output. */
static bool await(struct sandbox *sandbox, const bool *done, struct error *error)
{
    for (int64_t deadline = deadline_after(START_SECONDS_MAX * SECOND); !*done;) {
        if (sandbox_vm_end(sandbox))
            return fail(error, "%s", sandbox_vm(sandbox)->end.reason.message);
        if (clock_now() >= deadline)
            return fail(error, "it did not start within %d seconds", START_SECONDS_MAX);
        sandbox_turn(sandbox, deadline);
        if (sandbox_life(sandbox)->is_interrupted)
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
    while (request.input_count < sandbox_plan(sandbox)->input_count) {
        request.inputs[request.input_count].path =
            sandbox_plan(sandbox)->inputs[request.input_count].path;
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
bool salvage_begin(struct sandbox *sandbox, struct machine *machine, struct error *error)
{
    const struct sandbox_plan *plan = sandbox_plan(sandbox);
    const struct watch *watch = &sandbox_tripwires(sandbox)->watch;
    /* The guest cannot hide a last read or fault behind its end. */
    if (!sandbox_vm_end(sandbox))
        sandbox_turn(sandbox, 0);
    __attribute__((cleanup(kernel_close))) struct kernel kernel = NO_KERNEL;
    AUTO_CLOSE int disk = reopen_read_only(sandbox_life(sandbox)->scratch_disk);
    *machine = machine_for_policy(&(struct policy){.cpus = 1, .memory = plan->policy->memory},
                                  plan->input_count > 0);
    machine->devices[SLOT_SCRATCH].read_only = true;
    struct vm_files files = {plan->kvm, &kernel, -1, plan->image.fd, disk, plan->input_disk,
                             -1,        -1,      -1};
    struct vm_duties duties = {.takes_orders = watch->table.count > 0,
                               .watched = watch->fd,
                               .watched_count = watch->table.count,
                               .salvages = true};
    return (disk >= 0 || fail_errno(error, "cannot open the disk again")) &&
           kernel_open(&kernel, NULL, error) &&
           sandbox_record(sandbox, "salvage",
                          json_pack("{so}", "devices", machine_devices_json(machine)), error) &&
           sandbox_start_vm(sandbox, machine, &files, duties, error) &&
           await(sandbox, &sandbox_vm(sandbox)->greeted, error) && set_up(sandbox, error);
}
