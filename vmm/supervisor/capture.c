/* The agent first stops the task, so that a restored guest can reseed its kernel before the task
 * runs again. Its answer is the last thing that it sends, and we hold back all that follows our
 * request: so nothing is on its way, in either direction, in the machine that is saved. */
#include "supervisor/capture.h"

#include <signal.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "base/places.h"
#include "image/scratch_disk.h"
#include "protocol/sparse.h"
#include "snapshot/draft.h"
#include "snapshot/file.h"
#include "supervisor/history.h"
#include "supervisor/jobs.h"

static bool copy_machine(struct sandbox *sandbox, int machine, int scratch, enum monitor_order how,
                         struct error *error)
{
    return vm_save(&sandbox->vm, machine, how, error) &&
           (sparse_copy(sandbox->scratch_disk, scratch) ||
            fail_errno(error, "cannot copy the writable disk"));
}

static bool save_quietly(struct sandbox *sandbox, int machine, int scratch, struct error *error)
{
    struct channel *channel = &sandbox->vm.channel;
    struct remote_job job;
    sandbox_begin_job(sandbox, &job, MESSAGE_FREEZE, NULL, NO_ENDPOINTS);
    channel_hold(channel);
    bool saved =
        sandbox_await(sandbox, &job.finished, "the guest did not stop its task in time", error);
    if (saved) {
        saved = copy_machine(sandbox, machine, scratch, MONITOR_SAVE, error);
        vm_thaw(&sandbox->vm);
    }
    channel->holding = false;
    channel_send_message(channel, 0, MESSAGE_THAW, NULL);
    sandbox_end_job(sandbox, &job);
    sandbox_set_paused(sandbox, false); /* the agent's time to answer starts again */
    return saved;
}

/* A restored sandbox gets only what is left of each budget. */
static bool learn_spending(struct sandbox *sandbox, struct error *error)
{
    const struct network_policy *network = &sandbox->policy->network;
    for (size_t i = 0; i < network->rule_count; i++)
        if (network->rules[i].send &&
            !sandbox_order(sandbox, (struct gateway_order){ORDER_TELL_RULE, (int32_t)i, 0}, error))
            return false;
    return true;
}

/* It borrows all but its history. That is taken after the machine, so it lacks nothing that the
 * guest has had. */
static struct snapshot describe(struct sandbox *sandbox, struct digest audit_hash, json_t **history)
{
    const struct policy *policy = sandbox->policy;
    return (struct snapshot){
        .run_id = sandbox->audit.run_id,
        .audit_hash = audit_hash,
        .cpus = policy->cpus,
        .memory = policy->memory,
        .disk = policy->disk,
        .has_network = network_is_declared(&policy->network),
        .kernel_release = sandbox->kernel.release,
        .kernel_digest = sandbox->kernel.digest,
        .has_users_linux = sandbox->kernel.is_users && sandbox->kernel.release,
        .modules_digest = sandbox->kernel.modules_digest,
        .image_name = policy->image,
        .image = sandbox->image,
        .inputs = sandbox->inputs,
        .input_count = sandbox->input_count,
        .history = *history = history_of(sandbox),
    };
}

bool sandbox_capture(struct sandbox *sandbox, int parts[PART_COUNT], struct buffer *description,
                     struct error *error)
{
    struct digest audit_hash = sandbox->audit.head;
    AUTO_CLOSE int machine = scratch_file_make(error);
    AUTO_CLOSE int scratch = machine < 0 ? -1 : scratch_file_make(error);
    if (scratch < 0 || !save_quietly(sandbox, machine, scratch, error) ||
        !learn_spending(sandbox, error))
        return false;
    json_auto_t *history = NULL;
    struct snapshot snapshot = describe(sandbox, audit_hash, &history);
    snapshot_encode(&snapshot, description);
    if (description->length > SNAPSHOT_DESCRIPTION_MAX)
        return fail(error, "its inputs have too many files for a snapshot; `exclude` some");
    const int files[] = {[PART_MACHINE] = machine,
                         [PART_SCRATCH] = scratch,
                         [PART_INPUTS] = sandbox->input_disk,
                         [PART_IMAGE] = sandbox->image.fd,
                         [PART_MODULES] = sandbox->kernel.modules};
    for (size_t i = 0; i < PART_COUNT; i++)
        if (files[i] >= 0 && (parts[i] = reopen_read_only(files[i])) < 0)
            return fail_errno(error, "cannot hand over the snapshot");
    return true;
}

static char *frozen_path(const struct audit_log *audit, struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    AUTO_FREE char *folder = state ? path_join(state, "frozen") : NULL;
    if (!folder || !(make_folders(folder, 0700) || fail_errno(error, "cannot make %s", folder)))
        return NULL;
    return heap_format("%s/%s%s%s.snapshot", folder, audit->run_id, audit->member ? "." : "",
                       audit->member ?: "");
}

json_t *sandbox_keep_frozen(struct sandbox *sandbox, char **kept, struct error *error)
{
    DRAFT(draft);
    AUTO_FREE char *path = frozen_path(&sandbox->audit, error);
    AUTO_CLOSE int machine =
        path && draft_open(&draft, path, error) ? scratch_file_make(error) : -1;
    AUTO_CLOSE int scratch = machine < 0 ? -1 : scratch_file_make(error);
    vm_signal(&sandbox->vm, SIGCONT);
    if (scratch < 0 || !copy_machine(sandbox, machine, scratch, MONITOR_SAVE_AS_IS, error))
        return NULL;
    json_auto_t *history = NULL;
    struct snapshot snapshot = describe(sandbox, sandbox->audit.head, &history);
    snapshot.is_as_is = true;
    snapshot.parts[PART_MACHINE] = machine;
    snapshot.parts[PART_SCRATCH] = scratch;
    snapshot.parts[PART_INPUTS] = sandbox->input_disk;
    snapshot.parts[PART_IMAGE] = sandbox->image.fd;
    snapshot.parts[PART_MODULES] = sandbox->kernel.modules;
    struct digest digest;
    if (!snapshot_write(&snapshot, draft.fd, &digest) || !draft_commit(&draft, path)) {
        error_set_errno(error, "cannot write %s", path);
        return NULL;
    }
    *kept = heap_string(path);
    return json_pack("{so ss sI}", "path", json_text(path), "sha256", digest.hex, "bytes",
                     (json_int_t)lseek(draft.fd, 0, SEEK_END));
}
