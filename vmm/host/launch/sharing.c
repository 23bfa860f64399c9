#include "host/launch/sharing.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/audit/log.h"
#include "host/inputs/input_disk.h"
#include "host/inputs/source.h"
#include "host/launch/mounting.h"
#include "host/launch/options.h"
#include "host/sandbox/plan.h"
#include "host/sandbox/shares.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/json.h"
#include "lib/formats/packed_input.h"
#include "lib/jail/helper.h"
#include "lib/jail/spawn.h"
#include "lib/keys/findings.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/policy.h"
#include "lib/policy/tripwires.h"
#include "lib/protocol/network.h"
#include "lib/protocol/share.h"
#include "lib/protocol/withholding.h"

static void add_if_within(struct string_list *list, const char *path, const char *from)
{
    if (path && path_within(path, from))
        string_list_add(list, path + strlen(from));
}

/* By the path that leads to it, and by the one where it is. */
static void trust(struct share_settings *settings, const char *path)
{
    if (!path)
        return;
    AUTO_FREE char *here = path_resolve(".");
    AUTO_FREE char *joined = path_join(here ?: "/", path);
    AUTO_FREE char *written = path_clean(joined), *resolved = path_resolve(path);
    add_if_within(&settings->trusted, written, settings->from);
    add_if_within(&settings->trusted, resolved, settings->from);
}

static void trust_notifiers(struct share_settings *settings,
                            const struct tripwire_policy *tripwires)
{
    for (size_t i = 0; i < tripwires->wire_count; i++)
        trust(settings, tripwires->wires[i].notify);
}

static void trust_policy(struct share_settings *settings, const struct policy *policy)
{
    AUTO_FREE char *own =
        policy->file.path ? path_join(policy->file.folder, path_name(policy->file.path)) : NULL;
    trust(settings, own);
    trust(settings, policy->file.path);
    trust(settings, policy->kernel);
    trust(settings, policy->modules);
    for (size_t i = 0; i < policy->network.rule_count; i++)
        trust(settings, policy->network.rules[i].ca);
    trust_notifiers(settings, &policy->tripwires);
    for (size_t i = 0; i < policy->output_count; i++)
        add_if_within(&settings->hidden, policy->outputs[i].to, settings->from);
}

static void find_own_files(struct share_settings *settings, const struct sandbox_plan *plan,
                           const struct start_options *options)
{
    AUTO_FREE char *program = place_of_builtin("cordon");
    AUTO_FREE char *programs = path_parent(program);
    trust(settings, programs);
    trust(settings, CEILING_PATH);
    trust_policy(settings, plan->policy);
    trust_notifiers(settings, &plan->imposed);
    for (size_t i = 0;
         options->membership && i < GROUP_MEMBERS_MAX && options->membership->policies[i]; i++)
        trust_policy(settings, options->membership->policies[i]);
    for (size_t i = 0; i < plan->ceilings.count; i++)
        trust(settings, plan->ceilings.items[i]);
    for (size_t i = 0; i < options->reserved.count; i++)
        add_if_within(&settings->hidden, options->reserved.items[i], settings->from);
}

/* Whether no other user of the host could reach a setuid file there. */
static bool is_private(const char *path)
{
    AUTO_FREE char *above = heap_string(path);
    struct stat status;
    for (char *slash; (slash = strrchr(above, '/')) > above;) {
        *slash = '\0';
        if (stat(above, &status) == 0 && status.st_uid == 0 && !(status.st_mode & S_IXOTH) &&
            (status.st_gid == 0 || !(status.st_mode & S_IXGRP)))
            return true;
    }
    return false;
}

static void copy_list(struct string_list *to, const struct string_list *from)
{
    for (size_t i = 0; i < from->count; i++)
        string_list_add(to, from->items[i]);
}

static struct share_settings settings_for(const struct sandbox_plan *plan,
                                          const struct policy_share *share, enum share_kind kind)
{
    struct share_settings settings = {
        .from = heap_string(share->from),
        .is_writable = share->is_writable,
        .is_guarded = kind <= SHARE_OF_BIND,
        .keeps_owners = kind != SHARE_OF_USER && !share->owner && geteuid() == 0,
        .keeps_setuid = kind == SHARE_OF_ROOT && is_private(share->from),
        .searched_at = kind == SHARE_OF_ROOT ? 0 : clock_read(CLOCK_REALTIME_COARSE),
        .size_limit = share->size,
        .entry_limit = share->entries,
    };
    copy_list(&settings.exclude, &share->exclude);
    copy_list(&settings.allow, &share->allow);
    copy_list(&settings.protect, &share->protect);
    copy_list(&settings.unprotect, &share->unprotect);
    for (size_t i = 0; settings.searched_at && i < plan->secrets.count; i++)
        if (strlen(plan->secrets.items[i]) >= WITHHELD_LENGTH_MIN)
            *ARRAY_PUSH(settings.secrets, settings.secret_count) =
                secret_mark_of(plan->secrets.items[i]);
    return settings;
}

static bool search(const struct sandbox_plan *plan, const struct start_options *options,
                   const struct policy_share *share, struct packed_input *found,
                   struct error *error)
{
    struct input_source source =
        input_source_of_share(share, share->from, &options->reserved, plan->waivers);
    source.secrets = &plan->secrets;
    return input_search(&source, found, error) && key_findings_check(&found->keys, error);
}

static bool hand_over(struct shares *shares, const struct share_settings *settings,
                      struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    share_settings_encode(settings, &bytes);
    AUTO_CLOSE int file = memory_file_of(&bytes);
    if (shares->count == SERVED_SHARES_MAX)
        return fail(error, "a sandbox has at most %d shares; merge some", SERVED_SHARES_MAX);
    return mounting_attach(&shares->server, settings->key, settings->from, settings->is_writable,
                           error) &&
           ((file >= 0 && shares_order(shares, SHARE_ADD, settings->key, file)) ||
            fail_errno(error, "cannot reach cordon-share"));
}

json_t *sharing_add(struct shares *shares, const struct sandbox_plan *plan,
                    const struct start_options *options, const struct policy_share *share,
                    enum share_kind kind, const char *key, struct error *error)
{
    __attribute__((cleanup(share_settings_free))) struct share_settings settings =
        settings_for(plan, share, kind);
    __attribute__((cleanup(packed_input_free))) struct packed_input found = {0};
    struct served_share *served = shares_find(shares, key);
    snprintf(settings.key, sizeof settings.key, "%s", key);
    find_own_files(&settings, plan, options);
    if (!served || served->users == 0) {
        if ((settings.searched_at && !search(plan, options, share, &found, error)) ||
            !hand_over(shares, &settings, error))
            return NULL;
        served = served ?: ARRAY_PUSH(shares->served, shares->count);
        memcpy(served->key, settings.key, sizeof served->key);
        snprintf(served->name, sizeof served->name, "%s", share->name);
    }
    served->users++;
    return json_pack("{so so so sb so}", "name", json_text(share->name), "from",
                     json_text(share->from), "path", json_text(share->path), "write",
                     share->is_writable, "keys", key_findings_json(&found.keys));
}

void sharing_release(struct shares *shares, const char *key)
{
    struct served_share *served = shares_find(shares, key);
    if (!served || --served->users > 0)
        return;
    shares_withdraw(shares, served);
    mounting_detach(&shares->server, key);
}

static bool start_server(struct sandbox_plan *plan, struct error *error)
{
    struct share_job job = {.may_write = plan->is_an_engines,
                            .has_attributes = plan->is_an_engines};
    int ends[2];
    if (plan->waivers.namespaces)
        return fail(error, "a share needs the jail's namespaces, which " CEILING_PATH
                           " waives; allow them, or use an [input]");
    for (size_t i = 0; i < plan->policy->share_count; i++)
        job.may_write |= plan->policy->shares[i].is_writable;
    if (!packet_socket_pair(ends))
        return fail_errno(error, "cannot prepare cordon-share");
    plan->shares.requests = ends[0];
    AUTO_CLOSE int requests = ends[1];
    return helper_start(&plan->shares.server,
                        &(struct helper_spec){"cordon-share", plan->waivers, &job, sizeof job,
                                              &requests, 1, &plan->cgroup, geteuid() == 0},
                        error) &&
           helper_hear_verdict(&plan->shares.server, error);
}

bool sharing_start(struct sandbox_plan *plan, const struct start_options *options,
                   struct error *error)
{
    const struct policy *policy = plan->policy;
    if (policy->has_share_device && !start_server(plan, error))
        return false;
    for (size_t i = 0; i < policy->share_count; i++) {
        AUTO_FREE char *key = heap_format("%zu", i);
        json_t *fields = sharing_add(&plan->shares, plan, options, &policy->shares[i],
                                     SHARE_OF_USER, key, error);
        if (!fields)
            return fail_within(error, "[share %s]", policy->shares[i].name);
        if (!audit_log_write(&plan->audit, "share", fields, error))
            return false;
    }
    return true;
}
