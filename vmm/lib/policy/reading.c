#include "lib/policy/reading.h"

#include <string.h>

#include "lib/base/architecture.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/hosts.h"
#include "lib/policy/network_sections.h"
#include "lib/policy/rates.h"
#include "lib/policy/share_sections.h"
#include "lib/policy/tripwire_sections.h"

static bool value_cpu(const char *value, void *field, const struct ini_file *file,
                      struct error *error)
{
    *(bool *)field = strcasecmp(value, "baseline") == 0;
    if (*(bool *)field && ARCHITECTURE_HAS_GIC)
        return fail(error, "there is no baseline on arm64; remove the line");
    return *(bool *)field || strcasecmp(value, "host") == 0 ||
           fail(error,
                "%s is not a kind of CPU; write host or baseline, or give their number as `cpus`",
                value);
}

static const struct key_spec machine_keys[] = {
    KEY(policy, "image", image, value_image_name),
    KEY(policy, "hostname", hostname, value_own_name),
    KEY(policy, "cpus", cpus, value_cpus),
    KEY(policy, "cpu", has_baseline_cpu, value_cpu),
    KEY(policy, "memory", memory, value_memory),
    KEY(policy, "disk", disk, value_disk),
    KEY(policy, "kernel", kernel, value_host_path),
    KEY(policy, "modules", modules, value_host_path),
    KEY(policy, "sharing", shares_templates, value_sharing),
    {0},
};

static const struct key_spec limits_keys[] = {
    KEY(policy, "time", time_limit, value_time_limit),
    KEY(policy, "output", output_limit, value_size_limit),
    RATE_KEYS,
    {0},
};

static bool value_history(const char *value, void *field, const struct ini_file *file,
                          struct error *error)
{
    for (enum git_history kind = HISTORY_ALL; kind <= HISTORY_NONE; kind++) {
        if (strcasecmp(value, git_history_name(kind)) == 0) {
            *(enum git_history *)field = kind;
            return true;
        }
    }
    return fail(error, "%s is not how much of git's history goes in; write all, past or none",
                value);
}

static const struct key_spec input_keys[] = {
    KEY(policy_input, "from", from, value_host_path),
    KEY(policy_input, "path", path, value_guest_path),
    KEY(policy_input, "owner", owner, value_user),
    LIST(policy_input, "exclude", exclude, value_pattern),
    LIST(policy_input, "allow", allow, value_pattern),
    KEY(policy_input, "history", history, value_history),
    {0},
};

static bool value_changes(const char *value, void *field, const struct ini_file *file,
                          struct error *error)
{
    return (*value == '/' ? value_guest_path : value_text)(value, field, file, error);
}

static const struct key_spec output_keys[] = {
    KEY(policy_output, "path", path, value_guest_path),
    KEY(policy_output, "changes", changes, value_changes),
    KEY(policy_output, "to", to, value_host_path),
    KEY(policy_output, "size", size, value_size),
    {0},
};

static bool value_port(const char *value, void *field, const struct ini_file *file,
                       struct error *error)
{
    return parse_count(value, 1, UINT16_MAX, field) ||
           fail(error, "%s is not a TCP port; give the guest's own, as one number from 1 to 65535",
                value);
}

static const struct key_spec expose_keys[] = {
    KEY(policy_expose, "port", port, value_port),
    {0},
};

static void *add_input(void *document, const char *name, unsigned line, struct error *error)
{
    struct policy *policy = document;
    if (!section_has_room(policy->input_count, error))
        return NULL;
    struct policy_input *input = ARRAY_PUSH(policy->inputs, policy->input_count);
    *input = (struct policy_input){.name = heap_string(name), .line = line};
    return input;
}

static void *add_output(void *document, const char *name, unsigned line, struct error *error)
{
    struct policy *policy = document;
    if (!section_has_room(policy->output_count, error))
        return NULL;
    struct policy_output *output = ARRAY_PUSH(policy->outputs, policy->output_count);
    *output = (struct policy_output){.name = heap_string(name), .line = line, .size = GIB};
    return output;
}

static void *add_expose(void *document, const char *name, unsigned line, struct error *error)
{
    struct policy *policy = document;
    if (!section_has_room(policy->expose_count, error))
        return NULL;
    struct policy_expose *expose = ARRAY_PUSH(policy->exposes, policy->expose_count);
    *expose = (struct policy_expose){.name = heap_string(name), .line = line};
    return expose;
}

static const struct section_spec sections[] = {
    {.kind = "machine", .keys = machine_keys},
    {.kind = "limits", .keys = limits_keys},
    {.kind = "input", .named = true, .keys = input_keys, .add = add_input},
    {.kind = "share", .named = true, .keys = share_keys, .add = add_share},
    {.kind = "output", .named = true, .keys = output_keys, .add = add_output},
    {.kind = "expose", .named = true, .keys = expose_keys, .add = add_expose},
    {.kind = "egress", .named = true, .keys = egress_keys, .add = add_egress},
    {.kind = "link", .named = true, .keys = link_keys, .add = add_link},
    {.kind = "secret", .named = true, .keys = secret_keys, .add = add_secret},
    {.kind = "proxy", .keys = proxy_keys, .add = add_proxy},
    {.kind = "canary", .named = true, .keys = canary_keys, .add = add_canary},
    {.kind = "tripwire", .named = true, .keys = tripwire_keys, .add = add_tripwire},
    {0},
};

static bool check_input(const struct policy *policy, const struct policy_input *input,
                        struct error *error)
{
    if (!input->path)
        return fail(error,
                    "[input %s] has no `path`; say where the guest gets it, as in `path = /work`",
                    input->name);
    for (const struct policy_input *other = policy->inputs; other < input; other++)
        if (strcmp(other->path, input->path) == 0)
            return fail(error,
                        "[input %s] and [input %s] are both at %s; give each a path of its own",
                        other->name, input->name, input->path);
    return true;
}

static bool check_folder_of_image(const struct policy *policy, const struct policy_output *output,
                                  struct error *error)
{
    for (const struct policy_input *input = policy->inputs;
         input < policy->inputs + policy->input_count; input++)
        if (path_within(input->path, output->changes) || path_within(output->changes, input->path))
            return fail(error,
                        "[input %s] overlaps %s, whose changes are against the image; write "
                        "`changes = %s`, or give it a path elsewhere",
                        input->name, output->changes, input->name);
    return true;
}

static bool check_output(const struct policy *policy, const struct policy_output *output,
                         struct error *error)
{
    if (!output->path == !output->changes)
        return fail(error, "[output %s] needs one of `path` and `changes`; %s", output->name,
                    output->path ? "remove one" : "add one, as in `path = /work/out`");
    const struct policy_input *input =
        output->changes ? policy_find_input(policy, output->changes) : NULL;
    if (output->changes && *output->changes == '/')
        return check_folder_of_image(policy, output, error);
    if (output->changes && !input)
        return fail(error,
                    "[output %s] has `changes = %s`, but there is no [input %s]; name an input of "
                    "this policy, or a folder of the image from /",
                    output->name, output->changes, output->changes);
    for (const struct policy_input *other = policy->inputs;
         input && other < policy->inputs + policy->input_count; other++)
        if (other != input && path_within(other->path, input->path))
            return fail(error,
                        "[input %s] lies inside [input %s], so it would come back as a part of its "
                        "changes; give it a path elsewhere",
                        other->name, input->name);
    return true;
}

bool policy_parse(struct policy *policy, struct error *error)
{
    if (!schema_parse(&policy->file, sections, policy, error))
        return false;
    if (policy->modules && !policy->kernel)
        return fail(error,
                    "%s: [machine] has `modules`, and Cordon's own kernel takes none; add the "
                    "`kernel` that they belong to",
                    policy->file.path);
    for (size_t i = 0; i < policy->input_count; i++)
        if (!check_input(policy, &policy->inputs[i], error))
            return fail_at(error, &policy->file, policy->inputs[i].line);
    for (size_t i = 0; i < policy->output_count; i++)
        if (!check_output(policy, &policy->outputs[i], error))
            return fail_at(error, &policy->file, policy->outputs[i].line);
    for (size_t i = 0; i < policy->expose_count; i++) {
        if (!policy->exposes[i].port) {
            error_set(error, "[expose %s] has no `port`; add the guest's, as in `port = 3000`",
                      policy->exposes[i].name);
            return fail_at(error, &policy->file, policy->exposes[i].line);
        }
    }
    return network_sections_finish(&policy->network, &policy->file, error) &&
           tripwire_sections_finish(policy, false, error) && share_sections_finish(policy, error);
}

bool policy_read(struct policy *policy, const char *path, struct error *error)
{
    return ini_file_read(&policy->file, path, error) && policy_parse(policy, error);
}

/* Whether NAME=PATH is about the section by that name, whose path it then replaces. */
static bool assign(const char *assignment, const char *name, char **path)
{
    size_t length = strlen(name);
    if (strncmp(assignment, name, length) != 0 || assignment[length] != '=' ||
        !assignment[length + 1])
        return false;
    AUTO_FREE char *here = path_resolve(".");
    free(*path);
    *path = path_join(here ? here : ".", assignment + length + 1);
    return true;
}

static bool refuse_assignment(const char *kind, const char *assignment, struct error *error)
{
    int length = (int)strcspn(assignment, "=");
    if (!assignment[length] || !assignment[length + 1])
        return fail(error, "--%s %s has no path; write --%s NAME=PATH", kind, assignment, kind);
    return fail(
        error,
        "--%s %s: the policy has no [%s %.*s]; declare it there, and give the policy with -p", kind,
        assignment, kind, length, assignment);
}

bool policy_set_input_path(struct policy *policy, const char *assignment, struct error *error)
{
    for (size_t i = 0; i < policy->input_count; i++)
        if (assign(assignment, policy->inputs[i].name, &policy->inputs[i].from))
            return true;
    return refuse_assignment("input", assignment, error);
}

bool policy_set_share_path(struct policy *policy, const char *assignment, struct error *error)
{
    for (size_t i = 0; i < policy->share_count; i++)
        if (assign(assignment, policy->shares[i].name, &policy->shares[i].from))
            return true;
    return refuse_assignment("share", assignment, error);
}

bool policy_set_output_path(struct policy *policy, const char *assignment, struct error *error)
{
    for (size_t i = 0; i < policy->output_count; i++)
        if (assign(assignment, policy->outputs[i].name, &policy->outputs[i].to))
            return true;
    return refuse_assignment("output", assignment, error);
}
