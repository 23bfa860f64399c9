#include "init/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/blkpg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "init/errands.h"
#include "init/modprobe.h"
#include "init/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/protocol/modules.h"

static int64_t tree_size;
static char *tree_disk;
static int tree = -1;

bool modules_load_first(struct error *error)
{
    AUTO_CLOSE int size = open(MODULES_SIZE_FILE, O_RDONLY | O_CLOEXEC);
    if (size < 0)
        return true;
    AUTO_CLOSE int folder = open(BOOT_MODULES_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct string_list names = {0};
    if (!read_exact(size, &tree_size, sizeof tree_size) || !list_folder(folder, &names))
        return fail(error, "the initramfs did not fit; raise `memory` under [machine]");
    for (size_t i = 0; i < names.count; i++) {
        /* One that is for another kind of CPU finds no device. */
        if (!modprobe_insert(folder, names.items[i]) && errno != ENODEV)
            return fail_errno(error, "the kernel refuses its module %s",
                              names.items[i] + strspn(names.items[i], "0123456789-"));
        unlinkat(folder, names.items[i], 0);
    }
    return true;
}

static bool add_partition(int disk, int number, int64_t start, int64_t length)
{
    struct blkpg_partition partition = {.start = start, .length = length, .pno = number};
    return ioctl(disk, BLKPG,
                 &(struct blkpg_ioctl_arg){.op = BLKPG_ADD_PARTITION,
                                           .datalen = sizeof partition,
                                           .data = &partition}) == 0;
}

bool modules_part_disk(const char **disk, struct error *error)
{
    if (tree_size == 0)
        return true;
    AUTO_CLOSE int whole = open(*disk, O_RDONLY | O_CLOEXEC);
    int64_t image_size = lseek(whole, 0, SEEK_END) - tree_size;
    if (!add_partition(whole, 1, 0, image_size) || !add_partition(whole, 2, image_size, tree_size))
        return fail_errno(error, "cannot find the kernel's modules on %s", *disk);
    tree_disk = heap_format("%s2", *disk);
    *disk = heap_format("%s1", *disk);
    return true;
}

/* It is writable, as on any system: a task may add a module, and run depmod. */
bool modules_prepare_tree(struct error *error)
{
    if (tree_size == 0)
        return true;
    if (!make_folders("/scratch/modules/upper", 0755) ||
        !make_folders("/scratch/modules/work", 0700))
        return fail_errno(error, "cannot prepare the writable disk");
    if (!system_mount(tree_disk, BOOT_MODULES_FOLDER, "erofs", MS_RDONLY, NULL, error) ||
        !system_mount("modules", "/modules.writable", "overlay", 0,
                      "upperdir=/scratch/modules/upper,workdir=/scratch/modules/work,volatile,"
                      "lowerdir=" BOOT_MODULES_FOLDER,
                      error))
        return false;
    tree = tree_open(AT_FDCWD, "/modules.writable", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree >= 0 || fail_errno(error, "cannot mount the kernel's modules");
}

bool modules_offer_tree(struct error *error)
{
    if (tree_size == 0)
        return true;
    AUTO_FREE char *folder = modprobe_folder();
    if (!make_folders(folder, 0755) ||
        tree_move(tree, "", AT_FDCWD, folder, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) < 0)
        return fail_errno(error, "cannot put the kernel's modules in %s", folder);
    descriptor_close(&tree);
    return write_setting(AT_FDCWD, "/proc/sys/kernel/modprobe", ERRANDS_PROGRAM) ||
           fail_errno(error, "cannot have the kernel load its modules");
}
