#include <unistd.h>

#include "host/build/cache.h"
#include "host/checkpoints/checkpoint.h"
#include "host/control/registry.h"
#include "host/images/store_writer.h"
#include "host/inputs/keys_helper.h"
#include "host/inputs/packed_cache.h"
#include "host/kernels/cache.h"
#include "host/snapshot/template.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "lib/jail/cgroup_making.h"
#include "programs/cli/cli.h"

static struct {
    bool checkpoints, templates, builds, json;
} values;

static const struct flag flags[] = {
    {0, "templates", NULL,
     "Also drop the templates and the other caches, which are made again when needed", FLAG_SWITCH,
     &values.templates},
    {0, "checkpoints", NULL, "Also drop the checkpoints of sandboxes that have ended", FLAG_SWITCH,
     &values.checkpoints},
    {0, "builds", NULL, "Also drop the cached steps of builds", FLAG_SWITCH, &values.builds},
    {0, "json", NULL, "Print one JSON object", FLAG_SWITCH, &values.json},
    {0},
};

static bool prune(struct error *error)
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
    for (size_t i = 0; i < removed.count && !values.json; i++)
        if (!print_line(removed.items[i], error))
            return false;
    return checkpoints_prune(values.checkpoints, error) &&
           (!values.templates ||
            (templates_remove_all(error) && kernel_entries_remove_all(error) &&
             keys_cache_remove_all(error) && packed_cache_remove_all(error))) &&
           (!values.json || print_json(json_pack("{so}", "removed", json_texts(&removed)), error));
}

static bool prune_main(struct invocation *invocation, struct error *error)
{
    return (in_emulated_host() || image_prune(&(uint64_t){0}, error)) &&
           (!values.builds || cache_remove_all(error)) &&
           (invocation->emulate ? forward_to_emulated_host(invocation, false, false, error)
                                : prune(error));
}

const struct command_spec prune_command = {
    .name = "prune",
    .usage = "[FLAGS]",
    .summary = "Remove what is left of sandboxes that have ended; audit logs are kept",
    .flags = flags,
    .no_operands = "`cordon prune` takes no arguments; `cordon stop NAME` removes one sandbox",
    .run = prune_main,
};
