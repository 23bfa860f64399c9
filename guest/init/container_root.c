#include "init/container_root.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "init/likeness.h"
#include "init/shares.h"
#include "init/system.h"
#include "init/trust_stores.h"
#include "lib/base/descriptor.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/protocol/staging.h"
#include "lib/protocol/wire.h"

#define LOWER "/mnt/lower"
#define DISK "/mnt/disk"
#define MERGED "/mnt/merged"

static char *trusted;

void container_root_trust(const char *certificates)
{
    free(trusted);
    trusted = *certificates ? heap_string(certificates) : NULL;
}

static bool lay_disk_over(struct error *error)
{
    AUTO_FREE char *own = path_join(DISK, staging_invent_name().text);
    AUTO_FREE char *upper = path_join(own, "upper"), *work = path_join(own, "work");
    AUTO_FREE char *options = heap_format(
        "redirect_dir=on,volatile,lowerdir=" LOWER ",upperdir=%s,workdir=%s", upper, work);
    return system_mount(GUEST_WRITABLE_DISK, DISK, "ext4", MS_NOATIME, NULL, error) &&
           make_folders(upper, 0755) && make_folders(work, 0700) &&
           system_mount("overlay", MERGED, "overlay", 0, options, error);
}

/* An engine brings a file of its own, or else means the image's. */
static bool provide_hosts(int outer_root)
{
    struct stat status;
    if (stat("/etc/hosts", &status) == 0 && status.st_size > 0)
        return true;
    AUTO_CLOSE int tree = tree_open(outer_root, "etc/hosts", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return system_attach(tree, "/etc/hosts");
}

bool container_root_enter(const char *key, bool is_writable, int outer_root)
{
    struct error error;
    AUTO_CLOSE int tree = share_open(key, 0, 0);
    return tree >= 0 && system_attach(tree, LOWER) && (is_writable || lay_disk_over(&error)) &&
           system_switch_root(is_writable ? LOWER : MERGED, &error) && provide_hosts(outer_root) &&
           likeness_make_room_for_engines(&error) &&
           (!trusted || trust_stores_install(trusted, &error));
}
