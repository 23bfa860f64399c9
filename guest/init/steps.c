#include "init/steps.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "init/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/protocol/container.h"

static int own_cgroup = -1;
static int outer_devices = -1; /* the sandbox's /dev, which the container's comes to hide */

static bool remove_path(const struct step *step)
{
    return remove_tree(AT_FDCWD, step->path);
}

static bool set_owner_and_time(int folder, const char *path, const struct step *step)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = step->modified}};
    return fchownat(folder, path, step->uid, step->gid, AT_SYMLINK_NOFOLLOW) == 0 &&
           (step->kind == STEP_LINK || fchmodat(folder, path, step->flags, 0) == 0) &&
           utimensat(folder, path, times, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool put_folder(const struct step *step)
{
    struct stat status;
    if (lstat(step->path, &status) < 0 || !S_ISDIR(status.st_mode)) {
        if (!remove_path(step) || mkdir(step->path, 0700) < 0)
            return false;
    } else if ((status.st_mode & 07777) == step->flags && status.st_uid == step->uid &&
               status.st_gid == step->gid) {
        return true;
    }
    return set_owner_and_time(AT_FDCWD, step->path, step);
}

static bool write_new(int folder, const char *path, const struct step *step)
{
    AUTO_CLOSE int file = openat(folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file >= 0 && write_all(file, step->data.bytes, step->data.left) &&
           set_owner_and_time(folder, path, step);
}

static bool put_file(const struct step *step)
{
    return remove_path(step) && write_new(AT_FDCWD, step->path, step);
}

static bool put_link(const struct step *step)
{
    return remove_path(step) && symlink(step->text, step->path) == 0 &&
           set_owner_and_time(AT_FDCWD, step->path, step);
}

static bool place(const struct step *step)
{
    return system_make_place(step->path, true);
}

static bool bind_from(int folder, const char *source, const char *path)
{
    AUTO_CLOSE int tree = tree_open(folder, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree >= 0 && system_attach(tree, path);
}

static bool bind_path(const struct step *step)
{
    return bind_from(AT_FDCWD, step->text, step->path);
}

/* It is kept off the root, so that it cannot come back with a bind that it lies in. */
static bool give(const struct step *step)
{
    static unsigned count;
    AUTO_FREE char *name = heap_format("shm/.given-%u", count++);
    return write_new(outer_devices, name, step) && bind_from(outer_devices, name, step->path);
}

static bool mount_new(const struct step *step)
{
    /* The agent makes terminals in the sandbox's own. */
    if (strcmp(step->text, "devpts") == 0)
        return bind_from(outer_devices, "pts", step->path);
    AUTO_FREE char *options = heap_format("%.*s", (int)step->data.left, step->data.bytes);
    if (!place(step))
        return false;
    /* Of some file systems there is only one, and the sandbox has it mounted just there. */
    return mount(step->text, step->path, step->text, step->flags, options) == 0 ||
           (errno == EBUSY && umount2(step->path, MNT_DETACH) == 0 &&
            mount(step->text, step->path, step->text, step->flags, options) == 0);
}

static bool mount_scratch(const struct step *step)
{
    AUTO_CLOSE int folder = open(step->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct string_list names = {0};
    list_folder(folder, &names);
    return names.count ? bind_from(AT_FDCWD, step->path, step->path) : mount_new(step);
}

static bool make_devices(const struct step *step)
{
    static const struct {
        const char *path;
        unsigned major, minor;
    } devices[] = {{"/dev/null", 1, 3},   {"/dev/zero", 1, 5},    {"/dev/full", 1, 7},
                   {"/dev/random", 1, 8}, {"/dev/urandom", 1, 9}, {"/dev/tty", 5, 0}};
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        if (mknod(devices[i].path, S_IFCHR | 0666, makedev(devices[i].major, devices[i].minor)) < 0)
            return false;
    return system_link_descriptors() && symlink("pts/ptmx", "/dev/ptmx") == 0 &&
           (!isatty(STDIN_FILENO) || symlink("/proc/1/fd/0", "/dev/console") == 0);
}

static bool restrict_path(const struct step *step)
{
    struct mount_attr attributes = {.attr_set = step->flags};
    if (tree_set(AT_FDCWD, step->path, 0, &attributes, sizeof attributes) == 0 || errno == ENOENT)
        return true;
    return errno == EINVAL && mount(step->path, step->path, NULL, MS_BIND | MS_REC, NULL) == 0 &&
           tree_set(AT_FDCWD, step->path, 0, &attributes, sizeof attributes) == 0;
}

static bool mask(const struct step *step)
{
    struct stat status;
    if (stat(step->path, &status) < 0)
        return errno == ENOENT;
    return S_ISDIR(status.st_mode) ? mount("tmpfs", step->path, "tmpfs", MS_RDONLY, NULL) == 0
                                   : bind_from(outer_devices, "null", step->path);
}

static bool set_sysctl(const struct step *step)
{
    return write_setting(AT_FDCWD, step->path, step->text);
}

static bool set_in_cgroup(const struct step *step)
{
    if (write_setting(own_cgroup, step->path, step->text))
        return true;
    AUTO_FREE char *controller = heap_format("+%.*s", (int)strcspn(step->path, "."), step->path);
    return errno == ENOENT && write_setting(own_cgroup, "../cgroup.subtree_control", controller) &&
           write_setting(own_cgroup, step->path, step->text);
}

static const struct {
    bool (*take)(const struct step *);
    const char *verb;
} kinds[STEP_KIND_COUNT] = {
    [STEP_REMOVE] = {remove_path, "remove"},
    [STEP_FOLDER] = {put_folder, "make"},
    [STEP_FILE] = {put_file, "write"},
    [STEP_LINK] = {put_link, "make"},
    [STEP_MOUNT] = {mount_new, "mount"},
    [STEP_SCRATCH] = {mount_scratch, "mount"},
    [STEP_BIND] = {bind_path, "mount"},
    [STEP_GIVE] = {give, "mount"},
    [STEP_DEVICES] = {make_devices, "fill"},
    [STEP_PLACE] = {place, "make"},
    [STEP_RESTRICT] = {restrict_path, "restrict"},
    [STEP_MASK] = {mask, "mask"},
    [STEP_SYSCTL] = {set_sysctl, "set"},
    [STEP_CGROUP] = {set_in_cgroup, "set"},
};

bool steps_take(struct cursor steps, int cgroup, struct error *error)
{
    own_cgroup = cgroup;
    outer_devices = open("/dev", O_PATH | O_CLOEXEC);
    while (steps.left > 0) {
        struct step step;
        if (!step_decode(&steps, &step))
            return fail(error, "the request is malformed");
        if (!kinds[step.kind].take(&step))
            return fail_errno(error, "cannot %s %s in the guest", kinds[step.kind].verb, step.path);
    }
    return true;
}
