#include "lib/policy/share_sections.h"
#include "lib/policy/values.h"

#include <string.h>

#include "lib/base/path.h"
#include "lib/base/text.h"

enum { ENTRIES_MAX = 100000000 };

static bool value_entries(const char *value, void *field, const struct ini_file *file,
                          struct error *error)
{
    return parse_count(value, 1, ENTRIES_MAX, field) ||
           fail(error, "%s is not a number of files and folders; give one from 1 to %d", value,
                ENTRIES_MAX);
}

const struct key_spec share_keys[] = {
    KEY(policy_share, "from", from, value_host_path),
    KEY(policy_share, "path", path, value_guest_path),
    KEY(policy_share, "write", is_writable, value_answer),
    KEY(policy_share, "owner", owner, value_user),
    LIST(policy_share, "exclude", exclude, value_pattern),
    LIST(policy_share, "allow", allow, value_pattern),
    LIST(policy_share, "protect", protect, value_pattern),
    LIST(policy_share, "unprotect", unprotect, value_pattern),
    KEY(policy_share, "size", size, value_size),
    KEY(policy_share, "entries", entries, value_entries),
    {0},
};

const struct key_spec ceiling_share_keys[] = {
    KEY(policy_share, "from", from, value_host_path),
    KEY(policy_share, "write", is_writable, value_answer),
    {0},
};

struct policy_share policy_share_new(const char *name)
{
    return (struct policy_share){.name = heap_string(name), .size = 8 * GIB, .entries = 1000000};
}

void *add_share(void *document, const char *name, unsigned line, struct error *error)
{
    struct policy *policy = document;
    if (!section_has_room(policy->share_count, error))
        return NULL;
    struct policy_share *share = ARRAY_PUSH(policy->shares, policy->share_count);
    *share = policy_share_new(name);
    share->line = line;
    policy->has_share_device = true;
    return share;
}

static bool check_uncovered(const struct policy_share *share, const char *kind, const char *name,
                            const char *path, struct error *error)
{
    return !path || !path_within(path, share->path) ||
           fail(error, "[share %s] would hide [%s %s]; give that a path outside %s", share->name,
                kind, name, share->path);
}

static bool check_share(const struct policy *policy, const struct policy_share *share,
                        struct error *error)
{
    if (!share->path)
        return fail(error,
                    "[share %s] has no `path`; say where the guest gets it, as in `path = /work`",
                    share->name);
    if (policy_find_input(policy, share->name))
        return fail(error,
                    "[share %s] has the name of an [input], and `read:` takes either; rename one",
                    share->name);
    if (share->unprotect.count > 0 && !share->is_writable)
        return fail(error,
                    "[share %s] has `unprotect`, but is read-only; add `write = yes`, or remove it",
                    share->name);
    bool is_sound = true;
    for (const struct policy_share *other = policy->shares; other < share; other++)
        if (strcmp(other->path, share->path) == 0)
            return fail(error,
                        "[share %s] and [share %s] are both at %s; give each a path of its own",
                        other->name, share->name, share->path);
    for (size_t i = 0; is_sound && i < policy->input_count; i++)
        is_sound =
            check_uncovered(share, "input", policy->inputs[i].name, policy->inputs[i].path, error);
    for (const struct policy_canary *canary = policy->tripwires.canaries;
         is_sound && canary < policy->tripwires.canaries + policy->tripwires.canary_count; canary++)
        is_sound = check_uncovered(share, "canary", canary->name, canary->path, error);
    for (const struct policy_output *output = policy->outputs;
         is_sound && output < policy->outputs + policy->output_count; output++) {
        const struct policy_input *input =
            output->changes ? policy_find_input(policy, output->changes) : NULL;
        if (path_within(share->path, input ? input->path : output->path ?: output->changes))
            return fail(
                error,
                "[share %s] would come back as a part of [output %s]; give it a path elsewhere",
                share->name, output->name);
        is_sound = check_uncovered(share, "output", output->name, input ? NULL : output->path ?: output->changes, error);
    }
    return is_sound;
}

bool share_sections_finish(const struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->share_count; i++)
        if (!check_share(policy, &policy->shares[i], error))
            return fail_at(error, &policy->file, policy->shares[i].line);
    return true;
}

static bool is_beneath(const struct policy_share *share, const struct policy *most)
{
    AUTO_FREE char *from = path_resolve(share->from);
    for (const struct policy_share *top = most->shares;
         from && top < most->shares + most->share_count; top++) {
        AUTO_FREE char *folder = top->from ? path_resolve(top->from) : NULL;
        if (folder && path_within(from, folder) && (top->is_writable || !share->is_writable))
            return true;
    }
    return false;
}

bool ceiling_shares_check(const struct policy *policy, const struct policy *most,
                          struct error *error)
{
    for (const struct policy_share *share = policy->shares;
         share < policy->shares + policy->share_count; share++)
        if (share->from && !is_beneath(share, most))
            return fail(error,
                        "%s:%u: [share %s] is above the ceiling in %s, which has no [share] with a "
                        "`from` that holds %s%s; "
                        "share another folder, or use an [input]",
                        policy->file.path, share->line, share->name, most->file.path, share->from,
                        share->is_writable ? ", and `write = yes`" : "");
    return true;
}
