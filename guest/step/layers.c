#include "step/layers.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "init/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/context/packer.h"
#include "lib/protocol/wire.h"
#include "step/extraction.h"
#include "step/parts.h"

#define DISK "/dev/cordon-build"

static int folder = -1;
static unsigned count; /* the layers are named 1 and up, and the image 0 */

static char *name_of(unsigned layer)
{
    return heap_format("%u", layer);
}

static bool has_layer(unsigned layer)
{
    AUTO_FREE char *name = name_of(layer);
    return faccessat(folder, name, F_OK, 0) == 0;
}

int layers_folder(void)
{
    return folder;
}

bool layers_open(bool has_image, struct error *error)
{
    /* The modules of a user's own kernel share the image's disk. */
    const char *image =
        access(GUEST_IMAGE_DISK "1", F_OK) == 0 ? GUEST_IMAGE_DISK "1" : GUEST_IMAGE_DISK;
    if (unshare(CLONE_NEWNS) < 0)
        return fail_errno(error, "cannot make a mount namespace");
    if (!system_mount(GUEST_WRITABLE_DISK, DISK, "ext4", MS_NOATIME, NULL, error))
        return false;
    if (!make_folders(DISK "/build/0", 0755) || chdir(DISK "/build") < 0 ||
        (folder = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno(error, "cannot prepare the writable disk");
    while (has_layer(count + 1))
        count++;
    return !has_image || system_mount(image, "0", "squashfs", MS_RDONLY, NULL, error);
}

/* From an image's way of marking what is removed to an overlay's. */
static bool restore_entry(struct extraction *extraction, struct archive_entry *entry)
{
    const char *path = archive_entry_pathname(entry), *name = path_name(path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *removed = path_join(parent, name + strnlen(name, strlen(WHITEOUT)));
    if (strncmp(name, WHITEOUT, strlen(WHITEOUT)) != 0)
        return extraction_write(extraction, entry);
    return (strcmp(name, OPAQUE_WHITEOUT) == 0 ? setxattr(parent, OPAQUE_ATTRIBUTE, "y", 1, 0)
                                               : mknod(removed, S_IFCHR, 0)) == 0 ||
           fail_errno(extraction->error, "cannot restore %s", path);
}

bool layers_restore(struct error *error)
{
    while (part_begin()) {
        AUTO_FREE char *name = name_of(++count);
        if (fchdir(folder) < 0 || mkdir(name, 0755) < 0 || chdir(name) < 0)
            return fail_errno(error, "cannot restore a layer");
        if (!extract(part_as_tar(), restore_entry, NULL, error))
            return false;
    }
    return true;
}

bool layers_enter(bool is_step, struct error *error)
{
    AUTO_FREE char *upper = is_step ? name_of(count + 1) : heap_string("unkept");
    AUTO_FREE char *start = heap_format("upperdir=%s,workdir=work,volatile,index=off,metacopy=off,"
                                        "redirect_dir=off,lowerdir=",
                                        upper);
    AUTO_BUFFER struct buffer options = {0};
    buffer_add_text(&options, start);
    for (unsigned layer = count; layer > 0; layer--) {
        AUTO_FREE char *lower = heap_format("%u:", layer);
        buffer_add_text(&options, lower);
    }
    buffer_add_text(&options, "0");
    if (!remove_tree(folder, "work") || mkdir("work", 0700) < 0 || !make_folders(upper, 0755))
        return fail_errno(error, "cannot prepare the writable disk");
    /* A step could make no user namespace if its root were only a chroot. */
    return system_mount("overlay", "root", "overlay", 0, buffer_text(&options), error) &&
           ((chdir("root") == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0) ||
            fail_errno(error, "cannot enter the stage's root"));
}

bool layers_print_newest(int fd, struct error *error)
{
    AUTO_FREE char *name = name_of(count + 1);
    AUTO_CLOSE int upper = openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_PACKER struct packer packer = {.kind = PACKER_OF_LAYER, .error = error};
    return packer_open(&packer, fd) && packer_add_tree(&packer, upper, "", ".") &&
           packer_finish(&packer);
}
