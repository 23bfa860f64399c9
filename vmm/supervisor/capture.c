/* The agent first stops the task, so that a restored guest can reseed its kernel before the task
 * runs again. Its answer is the last thing that it sends, and we hold back all that follows our
 * request: so nothing is on its way, in either direction, in the machine that is saved. */
#include "supervisor/capture.h"

#include "base/descriptor.h"
#include "image/scratch_disk.h"
#include "protocol/sparse.h"
#include "supervisor/jobs.h"

static bool save(struct sandbox *sandbox, int machine, int scratch, struct error *error)
{
    struct channel *channel = &sandbox->vm.channel;
    struct remote_job job;
    sandbox_begin_job(sandbox, &job, MESSAGE_FREEZE, NULL, NO_ENDPOINTS);
    channel_hold(channel);
    bool saved =
        sandbox_await(sandbox, &job.finished, "the guest did not stop its task in time", error);
    if (saved) {
        saved = vm_save(&sandbox->vm, machine, error) &&
                (sparse_copy(sandbox->scratch_disk, scratch) ||
                 fail_errno(error, "cannot copy the writable disk"));
        vm_thaw(&sandbox->vm);
    }
    channel->holding = false;
    channel_send_message(channel, 0, MESSAGE_THAW, NULL);
    sandbox_end_job(sandbox, &job);
    sandbox_set_paused(sandbox, false); /* the agent's time to answer starts again */
    return saved;
}

static void describe(struct sandbox *sandbox, struct buffer *description)
{
    const struct policy *policy = sandbox->policy;
    snapshot_encode(
        &(struct snapshot){
            .run_id = sandbox->audit.run_id,
            .audit_hash = sandbox->audit.head,
            .cpus = policy->cpus,
            .memory = policy->memory,
            .disk = policy->disk,
            .has_network = network_is_declared(&policy->network),
            .kernel_release = sandbox->kernel.release,
            .kernel_digest = sandbox->kernel.digest,
            .image_name = policy->image,
            .image = sandbox->image,
            .inputs = sandbox->inputs,
            .input_count = sandbox->input_count,
        },
        description);
}

bool sandbox_capture(struct sandbox *sandbox, int parts[PART_COUNT], struct buffer *description,
                     struct error *error)
{
    describe(sandbox, description);
    if (description->length > SNAPSHOT_DESCRIPTION_MAX)
        return fail(error, "its inputs have too many files for a snapshot; `exclude` some");
    AUTO_CLOSE int machine = scratch_file_make(error);
    AUTO_CLOSE int scratch = machine < 0 ? -1 : scratch_file_make(error);
    if (scratch < 0 || !save(sandbox, machine, scratch, error))
        return false;
    const int files[] = {[PART_MACHINE] = machine,
                         [PART_SCRATCH] = scratch,
                         [PART_INPUTS] = sandbox->input_disk,
                         [PART_IMAGE] = sandbox->image.fd};
    for (size_t i = 0; i < PART_COUNT; i++)
        if (files[i] >= 0 && (parts[i] = reopen_read_only(files[i])) < 0)
            return fail_errno(error, "cannot hand over the snapshot");
    return true;
}
