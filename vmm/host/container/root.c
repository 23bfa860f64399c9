#include "host/container/root.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include "host/container/binds.h"
#include "host/container/config.h"
#include "host/launch/sharing.h"
#include "lib/base/path.h"
#include "lib/policy/share_sections.h"

enum { ROOT_ENTRIES_MAX = 4000000 };

/* A bundle is not trusted to name a folder that the guest may write. */
static bool is_engines_storage(const struct plan *plan)
{
    struct statx status;
    struct statfs system;
    if (statfs(plan->root, &system) < 0 || system.f_flags & ST_RDONLY ||
        statx(AT_FDCWD, plan->root, 0, 0, &status) < 0)
        return false;
    for (size_t i = 0; i < plan->start.reserved.count; i++)
        if (path_within(plan->start.reserved.items[i], plan->root))
            return false;
    bool is_layered = system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == FUSE_SUPER_MAGIC;
    return (path_within(plan->root, plan->bundle) && strcmp(plan->root, plan->bundle) != 0) ||
           (is_layered && status.stx_attributes & STATX_ATTR_MOUNT_ROOT &&
            fnmatch("*/@(merged|rootfs/*)", plan->root, FNM_EXTMATCH) == 0) ||
           fnmatch("*/@(vfs/dir|btrfs/subvolumes|zfs/graph)/" ENGINES_ID, plan->root,
                   FNM_EXTMATCH) == 0;
}

static void list_policys_paths(const struct policy *policy, struct string_list *paths)
{
    for (size_t i = 0; i < policy->input_count; i++)
        string_list_add(paths, policy->inputs[i].path);
    for (size_t i = 0; i < policy->share_count; i++)
        string_list_add(paths, policy->shares[i].path);
    for (size_t i = 0; i < policy->tripwires.canary_count; i++)
        string_list_add(paths, policy->tripwires.canaries[i].path);
    if (network_is_declared(&policy->network))
        string_list_add(paths, "/etc/resolv.conf");
    if (policy->hostname) {
        string_list_add(paths, "/etc/hosts");
        string_list_add(paths, "/etc/hostname");
    }
}

/* They lie in the sandbox's own root, and one that is inside another comes along with it. */
static void bring_policys_files(struct plan *plan)
{
    AUTO_STRINGS struct string_list paths = {0};
    list_policys_paths(&plan->policy, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        bool is_inside = false;
        for (size_t j = 0; j < paths.count; j++)
            is_inside |= path_within(paths.items[i], paths.items[j]) &&
                         (j < i || strcmp(paths.items[i], paths.items[j]) != 0);
        if (!is_inside)
            step_encode(&(struct step){.kind = STEP_BIND, .path = paths.items[i]}, &plan->steps);
    }
    const struct credentials *user = &plan->process.credentials;
    for (size_t i = 0; i < plan->policy.output_count; i++)
        if (plan->policy.outputs[i].path)
            step_encode(&(struct step){.kind = STEP_PLACE,
                                       .path = plan->policy.outputs[i].path,
                                       .uid = user->uid,
                                       .gid = user->gid},
                        &plan->steps);
}

void root_plan(struct plan *plan)
{
    AUTO_FREE char *name = heap_format("root:%.12s", plan->id);
    struct bind *root = ARRAY_PUSH(plan->binds, plan->bind_count);
    *root = (struct bind){policy_share_new(name), SHARE_OF_ROOT, ""};
    root->share.from = heap_string(plan->root);
    root->share.path = heap_string("/");
    root->share.is_writable =
        !json_is_true(config_at(plan->config, "root.readonly")) && is_engines_storage(plan);
    root->share.size = plan->policy.disk;
    root->share.entries = ROOT_ENTRIES_MAX;
    bind_choose_key(root, plan->id);
    step_encode(
        &(struct step){
            .kind = STEP_ROOT, .path = "/", .text = root->key, .flags = root->share.is_writable},
        &plan->steps);
    bring_policys_files(plan);
}
