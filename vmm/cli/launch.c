#include "cli/launch.h"

#include <errno.h>
#include <string.h>

#include "base/descriptor.h"
#include "cli/attach.h"
#include "control/client.h"
#include "control/registry.h"

int launch_print(const char *name, bool json)
{
    struct error error;
    AUTO_CLOSE int registry = json ? registry_open(&error) : -1;
    json_auto_t *entry =
        json ? entry_read(registry, name) ?: json_pack("{ss}", "name", name) : NULL;
    if (json ? print_json(json_incref(entry), &error) : print_line(name, &error))
        return 0;
    error_prepend(&error, "%s is running", name);
    return refuse(&error);
}

int launch_one(const struct policy *policy, struct options *options)
{
    AUTO_FREE char *invented = registry_invent_name("box");
    struct start_options start = options->start;
    struct launch launch;
    struct error error;
    start.name = start.name ?: invented;

    if (!service_launch(&launch, policy, &start, options->attach, &error))
        return refuse(&error);
    int status = service_await(&launch) ?: launch_print(start.name, options->json);
    return options->attach ? attach(&launch, 1, start.snapshot, status) : status;
}

int launch_in_emulated_host(const struct invocation *invocation, const struct options *options)
{
    struct error error;
    int status = forward_to_emulated_host(invocation, options->attach, false, &error);
    return status < 0 ? refuse(&error) : status;
}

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
    AUTO_BUFFER struct buffer description = {0};
    bool whole =
        files->count > 0 && read_to_end(files->fds[0], SNAPSHOT_DESCRIPTION_MAX, &description);
    struct cursor cursor = cursor_over(buffer_bytes(&description), description.length);
    if (!whole || !snapshot_decode(&cursor, snapshot) ||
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
