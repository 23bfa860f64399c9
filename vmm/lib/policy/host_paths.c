/* Checks a policy's host paths against the file system, before anything is made. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/policy/policy.h"

static bool resolve_in_place(char **path, struct error *error)
{
    char *resolved = path_resolve(*path);
    if (!resolved)
        return fail_errno(error, "cannot use %s", *path);
    free(*path);
    *path = resolved;
    return true;
}

static bool check_source(char **from, struct error *error)
{
    struct stat status;
    if (!resolve_in_place(from, error))
        return false;
    if (stat(*from, &status) < 0) {
        error_set_errno(error, "cannot read %s", *from);
        return fail_remedy(error, "a relative `from` starts at the policy's folder%s",
                           strchr(*from, '\\') ? ", and folders are parted by /" : "");
    }
    return S_ISDIR(status.st_mode) || S_ISREG(status.st_mode) ||
           fail(error, "%s is not a file or a folder; name one that is", *from);
}

static bool check_input(struct policy_input *input, struct error *error)
{
    return input->from
               ? check_source(&input->from, error)
               : fail(error, "it has no `from`; add one, or give --input %s=PATH", input->name);
}

static bool check_share(struct policy_share *share, const struct string_list *reserved,
                        struct error *error)
{
    if (!share->from)
        return fail(error, "it has no `from`; add one, or give --share %s=PATH", share->name);
    if (!check_source(&share->from, error))
        return false;
    for (size_t i = 0; i < reserved->count; i++)
        if (path_within(share->from, reserved->items[i]))
            return fail(error, "%s is Cordon's own; share another folder", reserved->items[i]);
    return share->from[1] || fail(error, "the host's root cannot be shared; name a folder in it");
}

static bool check_secret(const struct policy *policy, struct policy_secret *secret,
                         struct error *error)
{
    if (!resolve_in_place(&secret->file, error))
        return false;
    for (size_t i = 0; i < policy->input_count; i++)
        if (!policy->inputs_are_held && path_within(secret->file, policy->inputs[i].from))
            return fail(error,
                        "[input %s] holds %s, so the guest would get the secret; keep the file "
                        "outside every input",
                        policy->inputs[i].name, secret->file);
    for (size_t i = 0; i < policy->share_count; i++)
        if (path_within(secret->file, policy->shares[i].from))
            return fail(error,
                        "[share %s] holds %s, so the guest would get the secret; keep the file "
                        "outside every share",
                        policy->shares[i].name, secret->file);
    return true;
}

/* A `ca` or a secret's file that lies in `folder`; or NULL. */
static const char *network_file_within(const struct network_policy *network, const char *folder)
{
    for (size_t i = 0; i < network->rule_count; i++)
        if (network->rules[i].ca && path_within(network->rules[i].ca, folder))
            return network->rules[i].ca;
    for (size_t i = 0; i < network->secret_count; i++)
        if (network->secrets[i].file && path_within(network->secrets[i].file, folder))
            return network->secrets[i].file;
    const char *credentials = network->proxy.credentials.file;
    return credentials && path_within(credentials, folder) ? credentials : NULL;
}

static bool check_new_or_empty(const struct policy_output *output, struct error *error)
{
    struct stat status;
    if (lstat(output->to, &status) < 0)
        return errno == ENOENT || fail_errno(error, "cannot use %s", output->to);
    AUTO_STRINGS struct string_list names = {0};
    AUTO_CLOSE int folder = open(output->to, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool empty = policy_output_is_file(output)
                     ? S_ISREG(status.st_mode) && status.st_size == 0
                     : folder >= 0 && list_folder(folder, &names) && names.count == 0;
    return empty || fail(error,
                         "%s is not new or empty, and Cordon overwrites nothing; move it away, or "
                         "give --output %s=PATH",
                         output->to, output->name);
}

static bool overlaps(const char *left, const char *right)
{
    return right && (path_within(left, right) || path_within(right, left));
}

static bool check_output(const struct policy *policy, struct policy_output *output,
                         const struct string_list *reserved, struct error *error)
{
    if (!output->to)
        return fail(error, "it has no `to`; add one, or give --output %s=PATH", output->name);
    if (!resolve_in_place(&output->to, error))
        return false;
    for (size_t i = 0; i < reserved->count; i++)
        if (overlaps(output->to, reserved->items[i]))
            return fail(
                error,
                "the task could write over %s, which is Cordon's own; keep `to` apart from it",
                reserved->items[i]);
    for (size_t i = 0; i < policy->input_count; i++)
        if (!policy->inputs_are_held && path_within(policy->inputs[i].from, output->to))
            return fail(error, "%s holds [input %s], which never changes; name another folder",
                        output->to, policy->inputs[i].name);
    for (size_t i = 0; i < policy->share_count; i++)
        if (path_within(policy->shares[i].from, output->to))
            return fail(error, "%s holds [share %s]; name another folder", output->to,
                        policy->shares[i].name);
    for (const struct policy_output *other = policy->outputs; other < output; other++)
        if (overlaps(output->to, other->to))
            return fail(error, "%s overlaps the `to` of [output %s]; give each a place of its own",
                        output->to, other->name);
    AUTO_FREE char *modules = policy->modules ? path_resolve(policy->modules) : NULL;
    const char *named =
        overlaps(output->to, modules) ? modules : network_file_within(&policy->network, output->to);
    if (named)
        return fail(error,
                    "the task could write %s, which the policy trusts; keep `to` apart from it",
                    named);
    /* That also keeps it from holding the policy or the kernel, which exist. */
    return check_new_or_empty(output, error);
}

bool policy_check_paths(struct policy *policy, const struct string_list *reserved,
                        struct error *error)
{
    for (struct policy_input *input = policy->inputs; input < policy->inputs + policy->input_count;
         input++)
        if (!policy->inputs_are_held && !check_input(input, error))
            return fail_within(error, "%s:%u: [input %s]", policy->file.path, input->line,
                               input->name);
    for (struct policy_share *share = policy->shares; share < policy->shares + policy->share_count;
         share++)
        if (!check_share(share, reserved, error))
            return fail_within(error, "%s:%u: [share %s]", policy->file.path, share->line,
                               share->name);
    struct network_policy *network = &policy->network;
    for (struct egress_rule *rule = network->rules; rule < network->rules + network->rule_count;
         rule++)
        if (rule->ca && !resolve_in_place(&rule->ca, error))
            return fail_within(error, "%s:%u: [egress %s]", policy->file.path, rule->line,
                               rule->name);
    for (struct policy_secret *secret = network->secrets;
         secret < network->secrets + network->secret_count; secret++)
        if (secret->file && !check_secret(policy, secret, error))
            return fail_within(error, "%s:%u: [secret %s]", policy->file.path, secret->line,
                               secret->name);
    struct policy_secret *credentials = &network->proxy.credentials;
    if (credentials->file && !check_secret(policy, credentials, error))
        return fail_within(error, "%s:%u: [proxy]", policy->file.path, credentials->line);
    for (struct policy_output *output = policy->outputs;
         output < policy->outputs + policy->output_count; output++)
        if (!check_output(policy, output, reserved, error))
            return fail_within(error, "%s:%u: [output %s]", policy->file.path, output->line,
                               output->name);
    return true;
}
