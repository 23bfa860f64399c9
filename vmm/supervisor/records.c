#include "supervisor/records.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/version.h"
#include "jail/jail.h"
#include "supervisor/devices.h"
#include "supervisor/host.h"
#include "supervisor/network_records.h"

json_t *labels_json(const struct string_list *labels)
{
    json_t *object = json_object();
    for (size_t i = 0; i < labels->count; i++) {
        size_t length = strcspn(labels->items[i], "=");
        json_auto_t *key = json_bytes(labels->items[i], length);
        json_object_set_new(object, json_string_value(key),
                            json_text(labels->items[i] + length + 1));
    }
    return object;
}

static json_t *describe_host(void)
{
    struct utsname system = {0};
    uname(&system);
    return json_pack("{ss so so so sI}", "kind", host_kind_name(host_kind()), "name",
                     json_text(system.nodename), "kernel", json_text(system.release),
                     "architecture", json_text(system.machine), "uid", (json_int_t)getuid());
}

static json_t *describe_jail(struct waivers waivers)
{
    json_t *waived = json_array();
    if (waivers.namespaces)
        json_array_append_new(waived, json_string("namespaces"));
    if (waivers.landlock)
        json_array_append_new(waived, json_string("landlock"));
    int version = waivers.landlock ? 0 : landlock_version();
    return json_pack("{so so}", "waived", waived, "landlock_version",
                     json_limit(version > 0 ? (uint64_t)version : 0));
}

static json_t *describe_policy(const struct ini_file *file)
{
    const uint8_t *text = buffer_bytes(&file->text);
    return json_pack("{so so so ss}", "path", json_text(file->path), "folder",
                     json_text(file->folder), "text", json_bytes(text, file->text.length), "sha256",
                     digest_of(text, file->text.length).hex);
}

static json_t *describe_machine(const struct policy *policy)
{
    return json_pack("{si sI sI}", "cpus", (int)policy->cpus, "memory", (json_int_t)policy->memory,
                     "disk", (json_int_t)policy->disk);
}

static json_t *describe_inputs(const struct policy *policy)
{
    json_t *inputs = json_array();
    for (const struct policy_input *input = policy->inputs;
         input < policy->inputs + policy->input_count; input++)
        json_array_append_new(inputs,
                              json_pack("{ss so so so}", "name", input->name, "from",
                                        json_text(input->from), "path", json_text(input->path),
                                        "exclude", json_texts(&input->exclude)));
    return inputs;
}

static json_t *describe_outputs(const struct policy *policy)
{
    json_t *outputs = json_array();
    for (const struct policy_output *output = policy->outputs;
         output < policy->outputs + policy->output_count; output++)
        json_array_append_new(
            outputs, json_pack("{ss so so so sI}", "name", output->name, "path",
                               json_text(output->path), "changes", json_text(output->changes), "to",
                               json_text(output->to), "size", (json_int_t)output->size));
    return outputs;
}

static json_t *describe_exposes(const struct policy *policy)
{
    json_t *exposes = json_array();
    for (size_t i = 0; i < policy->expose_count; i++)
        json_array_append_new(exposes, json_pack("{ss si}", "name", policy->exposes[i].name, "port",
                                                 (int)policy->exposes[i].port));
    return exposes;
}

static json_t *describe_origin(const struct snapshot *snapshot)
{
    if (!snapshot)
        return json_null();
    return json_pack("{so ss? so ss}", "path", json_text(snapshot->path), "sha256",
                     snapshot->path ? snapshot->digest.hex : NULL, "run",
                     json_text(snapshot->run_id), "audit_hash", snapshot->audit_hash.hex);
}

bool record_start(struct sandbox *sandbox, json_t *ceilings, struct error *error)
{
    const struct policy *policy = sandbox->policy;
    const struct kernel *kernel = &sandbox->kernel;
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"version", json_string(CORDON_VERSION)},
        {"host", describe_host()},
        {"jail", describe_jail(sandbox->waivers)},
        {"name", json_text(sandbox->options->name)},
        {"labels", labels_json(&sandbox->options->labels)},
        {"policy", describe_policy(&policy->file)},
        {"machine", describe_machine(policy)},
        {"devices", machine_devices_json(&sandbox->machine)},
        {"network", json_string(network_is_declared(&policy->network) ? "declared" : "none")},
        {"egress", egress_json(&policy->network, sandbox->options->rules)},
        {"secrets", secrets_json(&policy->network)},
        {"links", links_json(&policy->network, &sandbox->membership)},
        {"ceilings", json_incref(ceilings)},
        {"limits",
         json_pack("{so so}", "time_ms", json_limit((uint64_t)(policy->time_limit / MILLISECOND)),
                   "output", json_limit(policy->output_limit))},
        {"kernel", json_pack("{so so ss ss}", "path", json_text(policy->kernel), "release",
                             json_text(kernel->release), "sha256", kernel->digest.hex,
                             "command_line", sandbox->machine.command_line)},
        {"image", json_pack("{so so ss}", "name", json_text(policy->image), "source",
                            json_text(sandbox->image.source), "sha256", sandbox->image.digest.hex)},
        {"inputs", describe_inputs(policy)},
        {"outputs", describe_outputs(policy)},
        {"exposes", describe_exposes(policy)},
        {"snapshot", describe_origin(sandbox->options->snapshot)},
    };
    json_t *record = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        INVARIANT(json_object_set_new(record, fields[i].key, fields[i].value) == 0);
    return audit_log_write(&sandbox->audit, "start", record, error);
}

bool record_input(struct audit_log *audit, const struct packed_input *packed, struct error *error)
{
    return audit_log_write(
        audit, "input",
        json_pack("{so so ss sI sI sI sI}", "name", json_text(packed->name), "path",
                  json_text(packed->path), "sha256", packed->digest.hex, "files",
                  (json_int_t)packed->map.count, "bytes", (json_int_t)packed->bytes, "excluded",
                  (json_int_t)packed->excluded, "skipped", (json_int_t)packed->skipped),
        error);
}
