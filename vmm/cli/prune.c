#include "base/descriptor.h"
#include "base/path.h"
#include "base/places.h"
#include "build/cache.h"
#include "cli/cli.h"
#include "control/registry.h"
#include "image/store_writer.h"
#include "jail/cgroup.h"
#include "search/helper.h"
#include "snapshot/template.h"
#include "supervisor/kernel_cache.h"

struct values {
    bool templates, builds, json;
};

static const struct flag flags[] = {
    {0, "templates", NULL,
     "Also drop the templates and the other caches, which are made again when needed", FLAG_SWITCH,
     offsetof(struct values, templates)},
    {0, "builds", NULL, "Also drop the cached steps of builds", FLAG_SWITCH,
     offsetof(struct values, builds)},
    {0, "json", NULL, "Print one JSON object", FLAG_SWITCH, offsetof(struct values, json)},
    {0},
};

static bool prune(const struct values *values, struct error *error)
{
    AUTO_CLOSE int registry = registry_open(error);
    AUTO_STRINGS struct string_list names = {0};
    AUTO_STRINGS struct string_list removed = {0};
    if (registry < 0)
        return false;
    if (!list_folder(registry, &names))
        return fail_errno(error, "cannot list the sandboxes");
    for (size_t i = 0; i < names.count; i++)
        if (entry_remove_if_over(registry, names.items[i]))
            string_list_add(&removed, names.items[i]);
    cgroups_prune();
    for (size_t i = 0; i < removed.count && !values->json; i++)
        if (!print_line(removed.items[i], error))
            return false;
    return (!values->templates ||
            (templates_remove_all(error) && kernel_entries_remove_all(error) &&
             keys_cache_remove_all(error))) &&
           (!values->json || print_json(json_pack("{so}", "removed", json_texts(&removed)), error));
}

static int prune_main(const struct invocation *invocation)
{
    struct values values = {0};
    AUTO_STRINGS struct string_list operands = {0};
    struct error error;
    if (!flags_parse(&prune_command, invocation, &values, &operands, &error))
        return refuse(&error);
    if (operands.count > 0)
        return refuse(&(struct error){
            "`cordon prune` takes no arguments; `cordon stop NAME` removes one sandbox"});
    uint64_t freed = 0;
    if (!in_emulated_host() && !image_prune(&freed, &error))
        return refuse(&error);
    if (values.builds && !cache_remove_all(&error))
        return refuse(&error);
    if (invocation->emulate)
        return run_in_emulated_host(invocation);
    return prune(&values, &error) ? 0 : refuse(&error);
}

const struct command_spec prune_command = {
    .name = "prune",
    .usage = "[--templates] [--builds] [--json]",
    .summary = "Remove what is left of sandboxes that have ended; audit logs are kept",
    .flags = flags,
    .run = prune_main,
};
