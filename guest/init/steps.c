#include "init/steps.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "init/account.h"
#include "init/container_root.h"
#include "init/shares.h"
#include "init/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/protocol/container.h"
#include "lib/protocol/staging.h"

static int own_cgroup = -1;
static int outer_devices = -1; /* the sandbox's /dev, which the container's comes to hide */
static int outer_root = -1;

static bool enter_root(const struct step *step)
{
    return container_root_enter(step->text, step->flags, outer_root);
}

static bool place(const struct step *step)
{
    return access(step->path, F_OK) == 0 ||
           (system_make_place(step->path, true) && chown(step->path, step->uid, step->gid) == 0);
}

static bool bind_from(int folder, const char *source, const char *path)
{
    AUTO_CLOSE int tree =
        tree_open(folder, source, OPEN_TREE_CLONE | AT_RECURSIVE | OPEN_TREE_CLOEXEC);
    return tree >= 0 && system_attach(tree, path);
}

static bool bind_path(const struct step *step)
{
    return bind_from(outer_root, step->path + 1, step->path);
}

static bool bind_memory(const struct step *step)
{
    return bind_from(outer_devices, "shm", step->path);
}

static bool bind_share(const struct step *step)
{
    AUTO_FREE char *named = heap_format("%.*s", (int)step->data.left, step->data.bytes);
    struct account owner = {.uid = step->uid, .gid = step->gid};
    errno = EINVAL;
    AUTO_CLOSE int tree = *named && !account_find("/", named, &owner, &(struct error){0})
                              ? -1
                              : share_open(step->text, owner.uid, owner.gid);
    return tree >= 0 && system_attach(tree, step->path);
}

/* It is kept in the sandbox's own root, so that it never reaches the host. */
static bool give(const struct step *step)
{
    struct staging_name name = staging_invent_name();
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = step->modified}};
    AUTO_CLOSE int file =
        openat(outer_root, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, step->flags);
    return file >= 0 && write_all(file, step->data.bytes, step->data.left) &&
           futimens(file, times) == 0 && bind_from(outer_root, name.text, step->path);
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
    [STEP_ROOT] = {enter_root, "mount"},
    [STEP_MEMORY] = {bind_memory, "mount"},
    [STEP_SHARE] = {bind_share, "mount"},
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
    outer_root = open("/", O_PATH | O_CLOEXEC);
    while (steps.left > 0) {
        struct step step;
        if (!step_decode(&steps, &step))
            return fail(error, "the request is malformed");
        if (!kinds[step.kind].take(&step))
            return fail_errno(error, "cannot %s %s in the guest", kinds[step.kind].verb, step.path);
    }
    return true;
}
