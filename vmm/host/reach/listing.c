#include "host/reach/listing.h"

#include "host/kernels/users_kernel.h"
#include "host/launch/links.h"
#include "host/reach/destination.h"
#include "host/reach/network_records.h"
#include "host/sandbox/devices.h"
#include "lib/formats/json.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/hosts.h"

/* Gives where a host path leads, and notes it in `paths`. */
static json_t *host_path(json_t *paths, const char *path, const char *access, const char *section,
                         const char *name, const char *key)
{
    if (!path)
        return json_null();
    AUTO_FREE char *destination = path_destination(path);
    json_t *text = json_text(destination ?: path);
    json_array_append_new(paths, json_pack("{sO sb ss ss ss? ss}", "path", text, "resolved",
                                           !!destination, "access", access, "section", section,
                                           "name", name, "key", key));
    return text;
}

static json_t *input_json(const struct policy_input *input, json_t *paths)
{
    return json_pack("{so so so so so so ss}", "name", json_text(input->name), "from",
                     host_path(paths, input->from, "read", "input", input->name, "from"), "path",
                     json_text(input->path), "owner", json_text(input->owner), "exclude",
                     json_texts(&input->exclude), "allow", json_texts(&input->allow), "history",
                     git_history_name(input->history));
}

static json_t *list_inputs(const struct policy *policy, const struct packed_input *held,
                           size_t held_count, json_t *paths)
{
    json_t *inputs = json_array();
    for (size_t i = 0; i < policy->input_count; i++)
        json_array_append_new(inputs, input_json(&policy->inputs[i], paths));
    for (size_t i = 0; i < held_count; i++)
        if (!canary_name_of(&held[i]) && !policy_find_input(policy, held[i].name))
            json_array_append_new(inputs, input_json(&(struct policy_input){.name = held[i].name,
                                                                            .path = held[i].path},
                                                     paths));
    return inputs;
}

static json_t *list_shares(const struct policy *policy, json_t *paths)
{
    json_t *shares = json_array();
    for (const struct policy_share *share = policy->shares;
         share < policy->shares + policy->share_count; share++)
        json_array_append_new(
            shares,
            json_pack("{so so so sb so so so so so sI sI}", "name", json_text(share->name), "from",
                      host_path(paths, share->from, share->is_writable ? "write" : "read", "share",
                                share->name, "from"),
                      "path", json_text(share->path), "write", share->is_writable, "owner",
                      json_text(share->owner), "exclude", json_texts(&share->exclude), "allow",
                      json_texts(&share->allow), "protect", json_texts(&share->protect),
                      "unprotect", json_texts(&share->unprotect), "size", (json_int_t)share->size,
                      "entries", (json_int_t)share->entries));
    return shares;
}

static json_t *list_outputs(const struct policy *policy, json_t *paths)
{
    json_t *outputs = json_array();
    for (const struct policy_output *output = policy->outputs;
         output < policy->outputs + policy->output_count; output++)
        json_array_append_new(
            outputs, json_pack("{ss so so so sI}", "name", output->name, "path",
                               json_text(output->path), "changes", json_text(output->changes), "to",
                               host_path(paths, output->to, "write", "output", output->name, "to"),
                               "size", (json_int_t)output->size));
    return outputs;
}

static json_t *list_egress(const struct network_policy *network, const struct rule_state *states,
                           json_t *paths)
{
    json_t *rules = egress_json(network, states);
    for (size_t i = 0; i < network->rule_count; i++)
        json_object_set_new(
            json_array_get(rules, i), "ca",
            host_path(paths, network->rules[i].ca, "read", "egress", network->rules[i].name, "ca"));
    return rules;
}

static json_t *list_secrets(const struct network_policy *network, json_t *paths)
{
    json_t *secrets = secrets_json(network);
    for (size_t i = 0; i < network->secret_count; i++)
        json_object_set_new(json_array_get(secrets, i), "file",
                            host_path(paths, network->secrets[i].file, "read", "secret",
                                      network->secrets[i].name, "from"));
    return secrets;
}

static json_t *list_proxy(const struct explained *sandbox, json_t *paths)
{
    const struct proxy *proxy = proxy_for(sandbox->policy, sandbox->operators_proxy);
    bool is_imposed = proxy == sandbox->operators_proxy;
    if (!proxy->host)
        return json_null();
    return json_pack("{ss si so so sb}", "host", proxy->host, "port", (int)proxy->port, "variable",
                     json_text(proxy->credentials.variable), "file",
                     host_path(paths, proxy->credentials.file, "read",
                               is_imposed ? "ceiling" : "proxy", NULL, "credentials"),
                     "imposed", is_imposed);
}

static json_t *list_links(const struct network_policy *network)
{
    json_t *links = json_array();
    for (const struct policy_link *link = network->links;
         link < network->links + network->link_count; link++) {
        AUTO_FREE char *address = link->fixed.address ? fixed_address_text(link->fixed) : NULL;
        json_array_append_new(links,
                              json_pack("{ss ss? so so ss?}", "name", link->name, "host_name",
                                        link->host_name, "aliases", json_texts(&link->aliases),
                                        "pools", json_texts(&link->pools), "address", address));
    }
    return links;
}

static json_t *list_exposes(const struct policy *policy)
{
    json_t *exposes = json_array();
    for (size_t i = 0; i < policy->expose_count; i++)
        json_array_append_new(exposes, json_pack("{ss si}", "name", policy->exposes[i].name, "port",
                                                 (int)policy->exposes[i].port));
    return exposes;
}

static json_t *list_canaries(const struct tripwire_policy *tripwires)
{
    json_t *canaries = json_array();
    for (size_t i = 0; i < tripwires->canary_count; i++)
        json_array_append_new(canaries, json_pack("{ss so}", "name", tripwires->canaries[i].name,
                                                  "path", json_text(tripwires->canaries[i].path)));
    return canaries;
}

static json_t *tripwire_json(const struct policy_tripwire *wire, bool is_imposed, json_t *paths)
{
    AUTO_FREE char *when = trigger_text(&wire->when);
    AUTO_STRINGS struct string_list actions = {0};
    actions_texts(&wire->does, &actions);
    return json_pack("{ss so si so so sb}", "name", wire->name, "when", json_text(when), "count",
                     (int)wire->count, "do", json_texts(&actions), "notify",
                     host_path(paths, wire->notify, "execute", is_imposed ? "ceiling" : "tripwire",
                               wire->name, "notify"),
                     "imposed", is_imposed);
}

static json_t *list_tripwires(const struct explained *sandbox, json_t *paths)
{
    const struct tripwire_policy *own = &sandbox->policy->tripwires, *imposed = sandbox->imposed;
    json_t *wires = json_array();
    for (size_t i = 0; i < own->wire_count; i++)
        json_array_append_new(wires, tripwire_json(&own->wires[i], false, paths));
    for (size_t i = 0; imposed && i < imposed->wire_count; i++)
        json_array_append_new(wires, tripwire_json(&imposed->wires[i], true, paths));
    return wires;
}

static json_t *list_limits(const struct policy *policy)
{
    return json_pack("{so so so so so}", "time_ms",
                     json_limit((uint64_t)(policy->time_limit / MILLISECOND)), "output",
                     json_limit(policy->output_limit), "disk_rate",
                     json_limit(policy->rates.disk_bytes), "disk_iops",
                     json_limit(policy->rates.disk_operations), "network_rate",
                     json_limit(policy->rates.network_bytes));
}

static json_t *shared_pages(const struct policy *policy, const struct start_options *start)
{
    if (start->snapshot)
        return start->snapshot->path ? json_null() : json_string("forks");
    bool boots_afresh = start->cold || !policy->shares_templates ||
                        (policy->kernel && !policy_has_users_kernel(policy));
    return boots_afresh ? json_null() : json_string("template");
}

json_t *listing_json(const struct explained *sandbox, const struct start_options *start,
                     const struct packed_input *held, size_t held_count)
{
    const struct policy *policy = sandbox->policy;
    const struct network_policy *network = &policy->network;
    AUTO_FREE char *name = policy->file.path ? stem_of(policy) : heap_string("sandbox");
    AUTO_FREE char *hostname = hostname_of(policy);
    json_t *listing = json_object(), *paths = json_array();
#define SET(key, value) INVARIANT(json_object_set_new(listing, key, value) == 0)
    SET("name", json_text(name));
    SET("policy", json_text(policy->file.path));
    SET("machine", json_pack("{si ss sI sI}", "cpus", (int)policy->cpus, "cpu",
                             policy->has_baseline_cpu ? "baseline" : "host", "memory",
                             (json_int_t)policy->memory, "disk", (json_int_t)policy->disk));
    SET("image", json_text(policy->image));
    SET("hostname", json_text(hostname));
    SET("kernel", host_path(paths, policy->kernel, "read", "machine", NULL, "kernel"));
    SET("modules", host_path(paths, policy->modules, "read", "machine", NULL, "modules"));
    SET("shared_pages", shared_pages(policy, start));
    SET("limits", list_limits(policy));
    SET("devices", machine_devices_json(sandbox->machine));
    SET("network", json_string(network_is_declared(network) ? "declared" : "none"));
    SET("inputs", list_inputs(policy, held, held_count, paths));
    SET("shares", list_shares(policy, paths));
    SET("outputs", list_outputs(policy, paths));
    SET("egress", list_egress(network, start->rules, paths));
    SET("secrets", list_secrets(network, paths));
    SET("proxy", list_proxy(sandbox, paths));
    SET("links", list_links(network));
    SET("exposes", list_exposes(policy));
    SET("canaries", list_canaries(&policy->tripwires));
    SET("tripwires", list_tripwires(sandbox, paths));
    SET("host_paths", paths);
#undef SET
    return listing;
}
