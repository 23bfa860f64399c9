#include <errno.h>
#include <unistd.h>

#include "host/inputs/input_disk.h"
#include "host/reach/destination.h"
#include "host/reach/fields.h"
#include "host/reach/listing.h"
#include "host/sandbox/devices.h"
#include "lib/base/places.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "lib/policy/ceiling.h"
#include "programs/cli/options.h"
#include "programs/cli/policies.h"
#include "tools/explain/forms.h"

enum { STATUS_WARNED = 1 };

static struct {
    bool dot, strict, no_scan;
    struct string_list accepted;
    struct policy policies[EXPLAIN_POLICIES_MAX];
    struct proxy operators_proxy;
    struct tripwire_policy imposed[EXPLAIN_POLICIES_MAX];
    struct machine machines[EXPLAIN_POLICIES_MAX];
    struct explained sandboxes[EXPLAIN_POLICIES_MAX];
    size_t count;
} values;

/* clang-format off */
static const struct flag flags[] = {
    JSON_FLAG,
    {0, "dot", NULL, "Print a Graphviz diagram", FLAG_SWITCH, &values.dot},
    {0, "strict", NULL, "Exit with 1 if a warning is not accepted", FLAG_SWITCH, &values.strict},
    {0, "accept", "ID[:SUBJECT]", "Accept every warning with this id, or the one about this subject", FLAG_LIST, &values.accepted},
    {0, "no-scan", NULL, "Do not search inputs and shares for credentials", FLAG_SWITCH, &values.no_scan},
    {0, "ceiling", "FILE", "Refuse a policy that is above this one too", FLAG_LIST, &options.start.ceilings},
    {0, "image", "IMAGE", "Use this image in place of the policy's", FLAG_VALUE, &options.image},
    {0, "input", "NAME=PATH", "The host path of an [input] that a policy declares", FLAG_LIST, &options.inputs},
    {0, "share", "NAME=PATH", "The host path of a [share] that a policy declares", FLAG_LIST, &options.shares},
    {0, "output", "NAME=PATH", "The host path of an [output] that a policy declares", FLAG_LIST, &options.outputs},
    {0, "cold", NULL, "As for a start that uses no template", FLAG_SWITCH, &options.start.cold},
    {0},
};
/* clang-format on */

static bool check_flags(const struct string_list *paths, struct error *error)
{
    if (values.dot && options.json)
        return fail(error, "--dot and --json both go to stdout; give one of them");
    if (paths->count > EXPLAIN_POLICIES_MAX)
        return fail(error, "at most %d policies are explained together; give fewer",
                    EXPLAIN_POLICIES_MAX);
    for (size_t i = 0; i < values.accepted.count; i++)
        if (!acceptance_check(values.accepted.items[i], error))
            return false;
    return true;
}

static bool check_ceilings(const struct string_list *more, const struct policy *policy,
                           struct tripwire_policy *imposed, struct error *error)
{
    for (size_t i = 0; i <= more->count; i++) {
        AUTO_FREE char *text = NULL;
        if (!ceiling_check(i ? more->items[i - 1] : CEILING_PATH, i == 0, policy, &text, imposed,
                           error))
            return false;
    }
    return true;
}

static bool read_policies(const struct string_list *paths, struct error *error)
{
    struct policy *policies[EXPLAIN_POLICIES_MAX];
    for (; values.count < paths->count; values.count++)
        *(policies[values.count] = &values.policies[values.count]) = policy_default();
    bool is_sound = policies_read(policies, paths, error);
    for (size_t i = 0; is_sound && i < values.count; i++)
        is_sound = check_ceilings(&options.start.ceilings, policies[i], &values.imposed[i], error);
    return is_sound && ceiling_proxy(CEILING_PATH, &values.operators_proxy, error);
}

/* Of an input, or else of a share. Null if it is not there. `listed` learns which patterns matched
 * nothing. */
static json_t *search_files(const struct policy_input *input, const struct policy_share *share,
                            json_t *listed)
{
    INVARIANT(input || share);
    const char *from = input ? input->from : share->from;
    AUTO_FREE char *resolved = from ? path_destination(from) : NULL;
    if (!resolved || (access(resolved, F_OK) < 0 && errno == ENOENT))
        return json_null();
    struct error error;
    AUTO_STRINGS struct string_list reserved = {0};
    AUTO_FREE char *state = place_of_state(&error);
    AUTO_FREE char *cache = place_of_cache(&error);
    if (state && cache) {
        string_list_add(&reserved, state);
        string_list_add(&reserved, cache);
    }
    struct waivers waivers = {0};
    __attribute__((cleanup(packed_input_free))) struct packed_input packed = {0};
    bool whole = ceiling_read(CEILING_PATH, &waivers, &error);
    struct input_source source = input ? input_source_of(input, resolved, &reserved, waivers)
                                       : input_source_of_share(share, resolved, &reserved, waivers);
    whole = whole && input_search(&source, &packed, &error);
    packed.keys.searched = true;
    json_t *found = key_findings_json(&packed.keys);
    if (whole)
        json_object_set_new(listed, "unmatched", json_texts(&packed.idle_patterns));
    if (!whole)
        json_object_set_new(found, "error", json_text(error.message));
    return found;
}

static bool list_sandbox(size_t index, struct error *error)
{
    const struct policy *policy = &values.policies[index];
    struct machine *machine = &values.machines[index];
    *machine = machine_for_policy(policy, policy->input_count);
    struct explained *sandbox = &values.sandboxes[index];
    *sandbox =
        (struct explained){policy, &values.imposed[index], machine, NULL, &values.operators_proxy};
    json_t *listing = sandbox->listing = listing_json(sandbox, &options.start, NULL, 0);
    EACH (path, listing, "host_paths")
        if (!true_at(path, "resolved"))
            return fail(error, "%s: the symlinks in %s form a loop; name another `%s`",
                        policy->file.path, text_at(path, "path"), text_at(path, "key"));
    EACH (input, listing, "inputs")
        if (!values.no_scan)
            json_object_set_new(input, "keys",
                                search_files(&policy->inputs[input_index], NULL, input));
    EACH (share, listing, "shares")
        if (!values.no_scan)
            json_object_set_new(share, "keys",
                                search_files(NULL, &policy->shares[share_index], share));
    return true;
}

static bool explain(size_t *unaccepted, struct error *error)
{
    for (size_t i = 0; i < values.count; i++)
        if (!list_sandbox(i, error))
            return false;
    explained_name_apart(values.sandboxes, values.count);
    json_auto_t *explanation = explain_json(values.sandboxes, values.count);
    for (size_t i = 0; i < values.accepted.count; i++)
        if (acceptance_apply(values.accepted.items[i], explanation) == 0)
            say("--accept %s names no warning of these policies", values.accepted.items[i]);
    *unaccepted = explanation_unaccepted(explanation);
    if (options.json)
        return print_json(json_incref(explanation), error);
    AUTO_FREE char *text = (values.dot ? explanation_dot : explanation_text)(explanation);
    return print_line(text, error);
}

static bool explain_main(struct invocation *invocation, struct error *error)
{
    size_t unaccepted = 0;
    if (!check_flags(&invocation->operands, error) ||
        !read_policies(&invocation->operands, error) || !explain(&unaccepted, error))
        return false;
    if (values.strict && unaccepted > 0) {
        say("%zu warning%s not accepted; change the policy, or give --accept ID[:SUBJECT]",
            unaccepted, unaccepted > 1 ? "s are" : " is");
        invocation->status = STATUS_WARNED;
    }
    return true;
}

const struct command_spec explain_command = {
    .name = "explain",
    .usage = "[FLAGS] POLICY...",
    .summary = "List every path in and out of a sandbox, and warn of what they add up to",
    .flags = flags,
    .operands = {1, ANY_NUMBER},
    .run = explain_main,
};
