#include "host/launch/snapshots.h"

#include <errno.h>
#include <string.h>

#include "host/control/client.h"
#include "host/snapshot/reading.h"
#include "lib/base/descriptor.h"
#include "lib/policy/schema.h"

static bool holds_input(const struct snapshot *snapshot, const struct policy_input *input)
{
    for (size_t i = 0; i < snapshot->input_count; i++)
        if (strcmp(snapshot->inputs[i].name, input->name) == 0 &&
            strcmp(snapshot->inputs[i].path, input->path) == 0)
            return true;
    return false;
}

bool launch_adopt_snapshot(struct policy *policy, const struct snapshot *snapshot,
                           struct error *error)
{
    if (snapshot->has_network && !network_is_declared(&policy->network))
        return fail(error, "the snapshot's machine has a network device, and this policy declares "
                           "no [egress] or [link]; restore it under one that does");
    if (!snapshot->has_network && network_is_declared(&policy->network))
        return fail(error, "the snapshot's machine has no network device, and none can be added; "
                           "restore it under a policy with no [egress] or [link], or take it under "
                           "one that has a rule with `start = closed`");
    policy->has_share_device = json_is_true(json_object_get(snapshot->history, "share_device"));
    if (policy->share_count > 0 && !policy->has_share_device)
        return fail(
            error,
            "the snapshot's machine has no device for shares, and none can be added; restore it "
            "under a policy with no [share], or take it under one that has any");
    for (struct policy_input *input = policy->inputs; input < policy->inputs + policy->input_count;
         input++) {
        free(input->from);
        input->from = NULL;
        if (holds_input(snapshot, input))
            continue;
        error_set(error,
                  "the snapshot has no [input %s] at %s, and a restored sandbox takes no new disk; "
                  "remove the section, and use `cordon cp`",
                  input->name, input->path);
        return fail_at(error, &policy->file, input->line);
    }
    policy->cpus = snapshot->cpus;
    policy->has_baseline_cpu = json_is_true(json_object_get(snapshot->history, "baseline_cpu"));
    policy->memory = snapshot->memory;
    policy->disk = snapshot->disk;
    free(policy->image);
    policy->image = heap_string(snapshot->image_name);
    free(policy->kernel);
    free(policy->modules);
    policy->kernel = policy->modules = NULL;
    return true;
}

static size_t count_parts(const struct snapshot *snapshot)
{
    size_t count = 0;
    for (enum snapshot_part part = 0; part < PART_COUNT; part++)
        count += snapshot_has_part(snapshot, part);
    return count;
}

json_t *launch_take_snapshot(const char *name, json_t *fields, struct snapshot *snapshot,
                             struct error *error)
{
    AUTO_CONNECTION struct connection connection = NO_CONNECTION;
    json_auto_t *answer = control_ask(&connection, name, "snapshot", fields, error);
    if (!answer)
        return NULL;
    if (connection.lost_descriptors) {
        errno = EMFILE;
        error_set_errno(error, "cannot take the snapshot of %s", name);
        return NULL;
    }
    struct descriptor_set *files = &connection.received;
    if (files->count == 0 || !snapshot_read_description(snapshot, files->fds[0]) ||
        files->count != 1 + count_parts(snapshot)) {
        error_set(error, "the snapshot of %s did not arrive whole; use the Cordon that started it",
                  name);
        return NULL;
    }
    size_t next = 1;
    for (enum snapshot_part part = 0; part < PART_COUNT; part++)
        if (snapshot_has_part(snapshot, part))
            snapshot->parts[part] = descriptor_take(&files->fds[next++]);
    return json_incref(answer);
}
