#include "supervisor/links.h"

#include <string.h>

#include "base/path.h"

char *stem_of(const struct policy *policy)
{
    const char *name = path_name(policy->file.path);
    const char *ending = strrchr(name, '.');
    return heap_format(
        "%.*s", (int)(ending && ending > name ? (size_t)(ending - name) : strlen(name)), name);
}

bool shares_a_link(const struct policy *one, const struct policy *other)
{
    for (size_t i = 0; i < one->network.link_count; i++)
        if (policy_has_link(other, one->network.links[i].name))
            return true;
    return false;
}

static void add_name(struct string_list *names, const char *name)
{
    if (name && !string_list_has(names, name))
        string_list_add(names, name);
}

void link_names(const struct policy *policy, const struct policy *other, struct string_list *names)
{
    for (size_t i = 0; i < policy->network.link_count; i++) {
        const struct policy_link *link = &policy->network.links[i];
        AUTO_FREE char *stem = stem_of(policy);
        char canonical[HOST_NAME_SIZE];
        const char *name = link->host_name
                               ?: host_name_canonical(stem, strlen(stem), canonical) ? canonical
                                                                                     : NULL;
        if (other && !policy_has_link(other, link->name))
            continue;
        add_name(names, name);
        for (size_t j = 0; j < link->aliases.count; j++)
            add_name(names, link->aliases.items[j]);
    }
}
