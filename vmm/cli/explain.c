#include <errno.h>
#include <unistd.h>

#include "base/path.h"
#include "base/places.h"
#include "base/text.h"
#include "cli/options.h"
#include "explain/destination.h"
#include "explain/fields.h"
#include "policy/ceiling.h"
#include "search/inputs.h"
#include "supervisor/devices.h"
#include "supervisor/listing.h"

enum { STATUS_WARNED = 1 };

struct values {
    struct options options; /* first, so that OPTION's offsets hold */
    bool dot, strict, no_scan;
    struct string_list accepted;
    struct policy policies[EXPLAIN_POLICIES_MAX];
    struct proxy operators_proxy;
    struct tripwire_policy imposed[EXPLAIN_POLICIES_MAX];
    struct machine machines[EXPLAIN_POLICIES_MAX];
    struct explained sandboxes[EXPLAIN_POLICIES_MAX];
    size_t count;
};

#define VALUE(field) offsetof(struct values, field)

/* clang-format off */
static const struct flag flags[] = {
    JSON_FLAG,
    {0, "dot", NULL, "Print a Graphviz diagram", FLAG_SWITCH, VALUE(dot)},
    {0, "strict", NULL, "Exit with 1 if a warning is not accepted", FLAG_SWITCH, VALUE(strict)},
    {0, "accept", "ID[:SUBJECT]", "Accept every warning with this id, or the one about this subject", FLAG_LIST, VALUE(accepted)},
    {0, "no-scan", NULL, "Do not search the inputs for credentials", FLAG_SWITCH, VALUE(no_scan)},
    {0, "ceiling", "FILE", "Refuse a policy that is above this one too", FLAG_LIST, OPTION(start.ceilings)},
    {0, "image", "IMAGE", "Use this image in place of the policy's", FLAG_VALUE, OPTION(image)},
    {0, "input", "NAME=PATH", "The host path of an [input] that a policy declares", FLAG_LIST, OPTION(inputs)},
    {0, "output", "NAME=PATH", "The host path of an [output] that a policy declares", FLAG_LIST, OPTION(outputs)},
    {0, "cold", NULL, "As for a start that uses no template", FLAG_SWITCH, OPTION(start.cold)},
    {0},
};
/* clang-format on */

static void values_free(struct values *values)
{
    proxy_free(&values->operators_proxy);
    for (size_t i = 0; i < values->count; i++) {
        policy_free(&values->policies[i]);
        tripwire_policy_free(&values->imposed[i]);
        json_decref(values->sandboxes[i].listing);
    }
    string_list_free(&values->accepted);
    options_free(&values->options);
}

static bool check_flags(const struct values *values, struct error *error)
{
    if (values->dot && values->options.json)
        return fail(error, "--dot and --json both go to stdout; give one of them");
    if (values->options.operands.count > EXPLAIN_POLICIES_MAX)
        return fail(error, "at most %d policies are explained together; give fewer",
                    EXPLAIN_POLICIES_MAX);
    for (size_t i = 0; i < values->accepted.count; i++)
        if (!acceptance_check(values->accepted.items[i], error))
            return false;
    return true;
}

/* As in a group, an --input or an --output is for every policy that declares it. */
static bool assign(struct values *values, const struct string_list *assignments,
                   bool (*set)(struct policy *, const char *, struct error *), struct error *error)
{
    for (size_t i = 0; i < assignments->count; i++) {
        size_t takers = 0;
        for (struct policy *policy = values->policies; policy < values->policies + values->count;
             policy++)
            takers += set(policy, assignments->items[i], error);
        if (takers == 0)
            return false;
    }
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

static bool read_policies(struct values *values, struct error *error)
{
    const struct options *options = &values->options;
    while (values->count < options->operands.count) {
        struct options own = {.policies = {options->operands.items + values->count, 1},
                              .image = options->image};
        struct policy *policy = &values->policies[values->count++];
        *policy = policy_default();
        if (!options_read_policy(&own, policy, error) ||
            !check_ceilings(&options->start.ceilings, policy, &values->imposed[values->count - 1],
                            error))
            return false;
    }
    return ceiling_proxy(CEILING_PATH, &values->operators_proxy, error) &&
           assign(values, &options->inputs, policy_set_input_path, error) &&
           assign(values, &options->outputs, policy_set_output_path, error);
}

/* Null if the input is not there. `listed` learns which patterns matched nothing. */
static json_t *search_input(const struct policy_input *input, json_t *listed)
{
    AUTO_FREE char *from = input->from ? path_destination(input->from) : NULL;
    if (!from || (access(from, F_OK) < 0 && errno == ENOENT))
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
    struct input_source source = input_source_of(input, from, &reserved, waivers);
    whole = whole && input_search(&source, &packed, &error);
    packed.keys.searched = true;
    json_t *found = key_findings_json(&packed.keys);
    if (whole)
        json_object_set_new(listed, "unmatched", json_texts(&packed.idle_patterns));
    if (!whole)
        json_object_set_new(found, "error", json_text(error.message));
    return found;
}

static bool list_sandbox(struct values *values, size_t index, struct error *error)
{
    const struct policy *policy = &values->policies[index];
    struct machine *machine = &values->machines[index];
    *machine = machine_for_policy(policy, policy->input_count);
    struct explained *sandbox = &values->sandboxes[index];
    *sandbox = (struct explained){policy, &values->imposed[index], machine, NULL,
                                  &values->operators_proxy};
    json_t *listing = sandbox->listing = listing_json(sandbox, &values->options.start, NULL, 0);
    EACH (path, listing, "host_paths")
        if (!true_at(path, "resolved"))
            return fail(error, "%s: the symlinks in %s form a loop; name another `%s`",
                        policy->file.path, text_at(path, "path"), text_at(path, "key"));
    EACH (input, listing, "inputs")
        if (!values->no_scan)
            json_object_set_new(input, "keys",
                                search_input(&policy->inputs[input_index], (json_t *)input));
    return true;
}

static bool explain(struct values *values, size_t *unaccepted, struct error *error)
{
    for (size_t i = 0; i < values->count; i++)
        if (!list_sandbox(values, i, error))
            return false;
    explained_name_apart(values->sandboxes, values->count);
    json_auto_t *explanation = explain_json(values->sandboxes, values->count);
    for (size_t i = 0; i < values->accepted.count; i++)
        if (acceptance_apply(values->accepted.items[i], explanation) == 0)
            say("--accept %s names no warning of these policies", values->accepted.items[i]);
    *unaccepted = explanation_unaccepted(explanation);
    if (values->options.json)
        return print_json(json_incref(explanation), error);
    AUTO_FREE char *text = (values->dot ? explanation_dot : explanation_text)(explanation);
    return print_line(text, error);
}

static int explain_main(const struct invocation *invocation)
{
    __attribute__((cleanup(values_free))) struct values values = {0};
    struct error error;
    size_t unaccepted = 0;
    if (!flags_parse(&explain_command, invocation, &values, &values.options.operands, &error) ||
        !check_flags(&values, &error) || !read_policies(&values, &error) ||
        !explain(&values, &unaccepted, &error))
        return refuse(&error);
    if (!values.strict || unaccepted == 0)
        return 0;
    say("%zu warning%s not accepted; change the policy, or give --accept ID[:SUBJECT]", unaccepted,
        unaccepted > 1 ? "s are" : " is");
    return STATUS_WARNED;
}

const struct command_spec explain_command = {
    .name = "explain",
    .usage = "[FLAGS] POLICY...",
    .summary = "List every path in and out of a sandbox, and warn of what they add up to",
    .flags = flags,
    .operands = {1, ANY_NUMBER},
    .run = explain_main,
};
