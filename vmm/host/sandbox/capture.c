/* The agent first stops the task, so that a restored guest can reseed its kernel before the task
 * runs again. Its answer is the last thing that it sends, and we hold back all that follows our
 * request: so nothing is on its way, in either direction, in the machine that is saved. */
#include "host/sandbox/capture.h"

#include <signal.h>
#include <unistd.h>

#include "host/sandbox/history.h"
#include "host/sandbox/scratch_disk.h"
#include "host/sandbox/waiting.h"
#include "host/snapshot/draft.h"
#include "host/snapshot/file.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/json.h"
#include "lib/formats/mosaic_making.h"

static bool save_quietly(struct sandbox *sandbox, enum saving how, int parts[PART_COUNT],
                         struct error *error)
{
    struct remote_job job;
    AUTO_BUFFER struct buffer body = {0};
    buffer_put_u32(&body, how == SAVE_DISK_ONLY);
    sandbox_begin_job(sandbox, &job, MESSAGE_FREEZE, &body, NO_ENDPOINTS);
    channel_hold(job.channel);
    bool saved =
        sandbox_await(sandbox, &job.finished, "the guest did not stop its task in time", error) &&
        sandbox_save_changes(sandbox, how, &parts[PART_MACHINE], &parts[PART_SCRATCH], error);
    job.channel->holding = false;
    if (!sandbox_plan(sandbox)->stays_frozen)
        channel_send_message(job.channel, 0, MESSAGE_THAW, NULL);
    sandbox_end_job(sandbox, &job);
    return saved;
}

/* A restored sandbox gets only what is left of each budget. */
bool sandbox_learn_spending(struct sandbox *sandbox, struct error *error)
{
    const struct network_policy *network = &sandbox_plan(sandbox)->policy->network;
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
    const struct policy *policy = sandbox_plan(sandbox)->policy;
    return (struct snapshot){
        .run_id = (char *)sandbox_log(sandbox)->run_id,
        .audit_hash = audit_hash,
        .cpus = policy->cpus,
        .memory = policy->memory,
        .disk = policy->disk,
        .has_network = network_is_declared(&policy->network),
        .kernel_release = sandbox_plan(sandbox)->kernel.release,
        .kernel_digest = sandbox_plan(sandbox)->kernel.digest,
        .has_users_linux =
            sandbox_plan(sandbox)->kernel.is_users && sandbox_plan(sandbox)->kernel.release,
        .modules_digest = sandbox_plan(sandbox)->kernel.modules_digest,
        .image_name = policy->image,
        .image = sandbox_plan(sandbox)->image,
        .inputs = sandbox_plan(sandbox)->inputs,
        .input_count = sandbox_plan(sandbox)->input_count,
        .history = *history = history_of(sandbox_tripwires(sandbox)),
    };
}

bool sandbox_capture(struct sandbox *sandbox, enum saving how, int parts[PART_COUNT],
                     struct buffer *description, struct error *error)
{
    struct digest audit_hash = sandbox_log(sandbox)->head;
    if (!save_quietly(sandbox, how, parts, error) || !sandbox_learn_spending(sandbox, error))
        return false;
    json_auto_t *history = NULL;
    struct snapshot snapshot = describe(sandbox, audit_hash, &history);
    snapshot_encode(&snapshot, description);
    if (description->length > SNAPSHOT_DESCRIPTION_MAX)
        return fail(error, "its inputs have too many files for a snapshot; `exclude` some");
    const int files[] = {[PART_INPUTS] = sandbox_plan(sandbox)->input_disk,
                         [PART_IMAGE] = sandbox_plan(sandbox)->image.fd,
                         [PART_MODULES] = sandbox_plan(sandbox)->kernel.modules};
    for (size_t i = PART_INPUTS; i < PART_COUNT; i++)
        if (files[i] >= 0 && (parts[i] = part_copy(files[i])) < 0)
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
    AUTO_FREE char *path = frozen_path(sandbox_log(sandbox), error);
    AUTO_CLOSE int machine =
        path && draft_open(&draft, path, error) ? scratch_file_make(error) : -1;
    AUTO_CLOSE int scratch = machine < 0 ? -1 : scratch_file_make(error);
    if (scratch < 0 || !sandbox_save(sandbox, MONITOR_SAVE_AS_IS, machine, scratch, error))
        return NULL;
    json_auto_t *history = NULL;
    struct snapshot snapshot = describe(sandbox, sandbox_log(sandbox)->head, &history);
    snapshot.is_as_is = true;
    snapshot.parts[PART_MACHINE] = machine;
    snapshot.parts[PART_SCRATCH] = scratch;
    snapshot.parts[PART_INPUTS] = sandbox_plan(sandbox)->input_disk;
    snapshot.parts[PART_IMAGE] = sandbox_plan(sandbox)->image.fd;
    snapshot.parts[PART_MODULES] = sandbox_plan(sandbox)->kernel.modules;
    struct digest digest;
    if (!snapshot_write(&snapshot, draft.fd, &digest) || !draft_commit(&draft, path)) {
        error_set_errno(error, "cannot write %s", path);
        return NULL;
    }
    *kept = heap_string(path);
    return json_pack("{so ss sI}", "path", json_text(path), "sha256", digest.hex, "bytes",
                     (json_int_t)lseek(draft.fd, 0, SEEK_END));
}
