#include "host/launch/records.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "host/reach/fields.h"
#include "host/reach/listing.h"
#include "host/reach/network_records.h"
#include "host/sandbox/command.h"
#include "host/sandbox/devices.h"
#include "host/sandbox/host.h"
#include "lib/base/version.h"
#include "lib/formats/json.h"
#include "lib/jail/landlock.h"

/* What lies between all pairs, in every member's record, grows with the cube of a group's size. */
enum { WHOLLY_EXPLAINED_MAX = 16 };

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

static json_t *describe_origin(const struct snapshot *snapshot)
{
    if (!snapshot)
        return json_null();
    return json_pack("{so ss? so ss}", "path", json_text(snapshot->path), "sha256",
                     snapshot->path ? snapshot->digest.hex : NULL, "run",
                     json_text(snapshot->run_id), "audit_hash", snapshot->audit_hash.hex);
}

static json_t *part_of(const json_t *listing, const char *key)
{
    return json_incref(json_object_get(listing, key));
}

static bool concerns(const json_t *finding, const json_t *name)
{
    bool found = json_equal(json_object_get(finding, "from"), name) ||
                 json_equal(json_object_get(finding, "to"), name);
    EACH (sandbox, finding, "sandboxes")
        found |= json_equal(sandbox, name);
    return found;
}

static void keep_concerning(json_t *explanation, const char *key, const json_t *name)
{
    json_t *kept = json_array();
    EACH (finding, explanation, key)
        if (concerns(finding, name))
            json_array_append(kept, finding);
    json_object_set_new(explanation, key, kept);
}

/* A member of a group is explained with the others, so that its log has what lies between them. */
static json_t *explain_group(const struct start_options *options, const struct explained *own)
{
    const struct policy *const *policies = options->membership->policies;
    struct explained members[GROUP_MEMBERS_MAX];
    struct machine machines[GROUP_MEMBERS_MAX];
    json_auto_t *listings = json_array();
    size_t count = 0;
    for (; count < GROUP_MEMBERS_MAX && policies[count]; count++) {
        machines[count] = machine_for_policy(policies[count], policies[count]->input_count);
        members[count] = (struct explained){policies[count], own->imposed, &machines[count], NULL,
                                            own->operators_proxy};
        members[count].listing =
            listing_json(&members[count], &(struct start_options){.cold = options->cold}, NULL, 0);
        json_array_append_new(listings, members[count].listing);
    }
    if (count == 0)
        return explain_json(own, 1);
    json_t *explanation = explain_json(members, count);
    if (count > WHOLLY_EXPLAINED_MAX) {
        const json_t *name = json_object_get(members[options->membership->index].listing, "name");
        keep_concerning(explanation, "channels", name);
        keep_concerning(explanation, "warnings", name);
    }
    return explanation;
}

static json_t *describe_modules(const struct sandbox_plan *plan)
{
    if (plan->kernel.modules < 0)
        return json_null();
    return json_pack("{so ss}", "path", json_text(plan->policy->modules), "sha256",
                     plan->kernel.modules_digest.hex);
}

bool record_start(struct sandbox_plan *plan, const struct start_options *options,
                  const struct proxy *operators, json_t *more, struct error *error)
{
    const struct policy *policy = plan->policy;
    const struct kernel *kernel = &plan->kernel;
    struct explained explained = {.policy = policy,
                                  .machine = &plan->machine,
                                  .imposed = &plan->imposed,
                                  .operators_proxy = operators};
    struct start_options start = *options;
    start.rules = plan->gateway.rules;
    json_auto_t *listing = explained.listing =
        listing_json(&explained, &start, plan->inputs, plan->input_count);
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"version", json_string(CORDON_VERSION)},
        {"host", describe_host()},
        {"jail", describe_jail(plan->waivers)},

        {"name", json_text(options->name)},
        {"labels", labels_json(&options->labels)},
        {"env_names", variable_names_json(&options->environment)},
        {"policy", describe_policy(&policy->file)},
        {"machine", part_of(listing, "machine")},
        {"devices", part_of(listing, "devices")},
        {"network", part_of(listing, "network")},
        {"egress", part_of(listing, "egress")},
        {"secrets", part_of(listing, "secrets")},
        {"proxy", part_of(listing, "proxy")},
        {"links", links_json(&policy->network, options->membership)},

        {"limits", part_of(listing, "limits")},
        {"kernel",
         json_pack("{so so ss ss so}", "path", json_text(policy->kernel), "release",
                   json_text(kernel->release), "sha256", kernel->digest.hex, "command_line",
                   plan->machine.command_line, "modules", describe_modules(plan))},
        {"image", json_pack("{so so ss}", "name", json_text(policy->image), "source",
                            json_text(plan->image.source), "sha256", plan->image.digest.hex)},
        {"inputs", part_of(listing, "inputs")},
        {"shares", part_of(listing, "shares")},
        {"outputs", part_of(listing, "outputs")},
        {"exposes", part_of(listing, "exposes")},
        {"snapshot", describe_origin(options->snapshot)},
        {"explain", explain_group(options, &explained)},
    };
    json_t *record = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        INVARIANT(json_object_set_new(record, fields[i].key, fields[i].value) == 0);
    json_object_update_new(record, more);
    return audit_log_write(&plan->audit, "start", record, error);
}

bool record_input(struct audit_log *audit, const struct packed_input *packed, struct error *error)
{
    return audit_log_write(
        audit, "input",
        json_pack("{so so ss sI sI sI sI so}", "name", json_text(packed->name), "path",
                  json_text(packed->path), "sha256", packed->digest.hex, "files",
                  (json_int_t)packed->map.count, "bytes", (json_int_t)packed->bytes, "excluded",
                  (json_int_t)packed->excluded, "skipped", (json_int_t)packed->skipped, "keys",
                  key_findings_json(&packed->keys)),
        error);
}
