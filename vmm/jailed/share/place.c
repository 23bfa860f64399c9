#include "jailed/share/place.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/vfs.h>

#include "jailed/share/nodes.h"
#include "jailed/share/shares.h"
#include "lib/base/descriptor.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"
#include "lib/formats/patterns.h"
#include "lib/protocol/share.h"

static struct device {
    dev_t number;
    bool is_kernels;
} * devices;
static size_t device_count;

uint64_t inode_for_guest(dev_t device, ino_t inode)
{
    uint64_t index = 0;
    while (index < device_count && devices[index].number != device)
        index++;
    return inode ^ index << 48;
}

/* A root that was made for chroot may have the host's /proc or /sys mounted in it. */
static bool is_kernels(const struct place *place)
{
    static const long types[] = {PROC_SUPER_MAGIC,    SYSFS_MAGIC,    CGROUP_SUPER_MAGIC,
                                 CGROUP2_SUPER_MAGIC, DEBUGFS_MAGIC,  TRACEFS_MAGIC,
                                 SECURITYFS_MAGIC,    BINFMTFS_MAGIC, BPF_FS_MAGIC};
    for (size_t i = 0; i < device_count; i++)
        if (devices[i].number == place->status.st_dev)
            return devices[i].is_kernels;
    struct statfs system;
    struct stat status;
    AUTO_CLOSE int file = openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fstatfs(file, &system) < 0 || fstat(file, &status) < 0 ||
        status.st_dev != place->status.st_dev)
        return true;
    struct device *device = ARRAY_PUSH(devices, device_count);
    device->number = status.st_dev;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        device->is_kernels |= system.f_type == types[i];
    return device->is_kernels;
}

char *path_of_node(const struct node *node)
{
    static char path[PLACE_PATH_MAX];
    char *start = path + sizeof path - 1;
    for (; node && node->name && node->parent; node = node_by_id(node->parent)) {
        size_t length = strlen(node->name);
        if ((size_t)(start - path) <= length)
            return NULL;
        start = memcpy(start - length, node->name, length);
        *--start = '/';
    }
    return node && node->name ? heap_string(start) : NULL;
}

bool path_is_hidden(const struct share *share, const char *path, bool is_folder)
{
    const struct share_settings *settings = &share->settings;
    for (size_t i = 0; i < settings->hidden.count; i++)
        if (path_within(path, settings->hidden.items[i]))
            return true;
    for (size_t i = 0; i < settings->secret_count; i++)
        if (secret_mark_is_in(&settings->secrets[i], (const uint8_t *)path, strlen(path)))
            return true;
    return *path && settings->exclude.count > 0 &&
           patterns_cover(&settings->exclude, path + 1, is_folder);
}

/* The kernel takes less than PATH_MAX at a time. */
static int open_folder(const struct share *share, const char *path, size_t length)
{
    AUTO_FREE char *whole = heap_format("%s%.*s", share->settings.key, (int)length, path);
    AUTO_CLOSE int folder = -1;
    for (char *rest = whole, *cut; rest; rest = cut ? cut + 1 : NULL) {
        if ((cut = strlen(rest) < PATH_MAX ? NULL : memrchr(rest, '/', PATH_MAX - 1)))
            *cut = '\0';
        AUTO_CLOSE int above = descriptor_take(&folder);
        folder = open_resolved(above < 0 ? shares_folder : above, rest, O_PATH | O_DIRECTORY, 0,
                               RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
        if (folder < 0)
            return -1;
    }
    return descriptor_take(&folder);
}

static int stale_unless_short(void)
{
    return errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EACCES ? errno
                                                                                    : ESTALE;
}

int place_look_again(struct place *place)
{
    place->exists = fstatat(place->folder, place->name, &place->status, AS_IT_IS) == 0;
    return place->exists ? 0 : errno;
}

static int look(struct place *place)
{
    int failure = place_look_again(place);
    if (failure && failure != ENOENT)
        return failure;
    struct node *node = place->exists ? node_by_status(place->share, &place->status) : NULL;
    place->node = node && node->kind == (place->status.st_mode & S_IFMT) ? node : NULL;
    /* On a file system that ignores case, an excluded file has other names too. */
    bool is_pinned = node && node->is_hidden && node->pinned == stamp_of(&place->status);
    bool is_hidden = is_pinned ||
                     path_is_hidden(place->share, place->path, S_ISDIR(place->status.st_mode)) ||
                     (place->exists && is_kernels(place));
    return is_hidden ? ENOENT : 0;
}

int place_of_top(struct place *place, struct share *share)
{
    *place = (struct place){.share = share,
                            .folder = descriptor_copy_above(shares_folder, 0),
                            .name = share->settings.key,
                            .path = heap_string("")};
    return place->folder < 0 ? errno : look(place);
}

static int find_by_name(struct place *place, const struct node *node)
{
    if (node->parent == 0)
        return place_of_top(place, node->share);
    *place = (struct place){
        .share = node->share, .parent = node->parent, .folder = -1, .path = path_of_node(node)};
    if (!place->path)
        return ESTALE;
    place->name = strrchr(place->path, '/') + 1;
    place->folder = open_folder(node->share, place->path, (size_t)(place->name - 1 - place->path));
    if (place->folder < 0)
        return stale_unless_short();
    return look(place) || place->node != node ? ESTALE : 0;
}

int place_of_node(struct place *place, uint64_t id)
{
    struct node *node = node_by_id(id);
    int failure = node ? find_by_name(place, node) : ESTALE;
    const struct handle *handle = node && failure == ESTALE ? handle_of(node) : NULL;
    if (!handle)
        return failure ?: place->node ? 0 : ESTALE;
    place_close(place);
    *place = (struct place){.share = node->share,
                            .folder = descriptor_copy_above(handle->fd, 0),
                            .name = "",
                            .path = path_of_node(node) ?: heap_string("/"),
                            .node = node};
    return place_look_again(place);
}

/* The place has its share and its folder. */
static int take_name(struct place *place, const char *path, const char *name)
{
    if (!*name || strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return EINVAL;
    if (strlen(name) > NAME_MAX || strlen(path) + strlen(name) + 2 >= PLACE_PATH_MAX)
        return ENAMETOOLONG;
    place->name = name;
    place->path = heap_format("%s/%s", path, name);
    return look(place);
}

int place_within(struct place *place, struct share *share, uint64_t parent, int folder,
                 const char *path, const char *name)
{
    *place = (struct place){
        .share = share, .parent = parent, .folder = descriptor_copy_above(folder, 0)};
    return place->folder < 0 ? errno : take_name(place, path, name);
}

int place_of_name(struct place *place, uint64_t parent, const char *name)
{
    const struct node *node = node_by_id(parent);
    AUTO_FREE char *path = path_of_node(node);
    struct stat status;
    if (!path)
        return ESTALE;
    *place = (struct place){.share = node->share,
                            .parent = parent,
                            .folder = open_folder(node->share, path, strlen(path))};
    if (place->folder < 0 || fstat(place->folder, &status) < 0)
        return stale_unless_short();
    return node_by_status(node->share, &status) == node ? take_name(place, path, name) : ESTALE;
}

int place_adopt(struct place *place)
{
    place->node = node_adopt(place->share, place->parent, place->name, &place->status);
    return place->node ? 0 : ENOMEM;
}

int place_open(const struct place *place, int flags)
{
    mode_t kind = place->status.st_mode & S_IFMT;
    struct stat status;
    errno = kind == S_IFREG || kind == S_IFDIR ? ESTALE : EINVAL;
    if (errno == EINVAL)
        return -1;
    /* It can be opened again only with the rights that it is open with. */
    if (!*place->name)
        return flags == O_RDONLY || (fcntl(place->folder, F_GETFL) & O_ACCMODE) != O_RDONLY
                   ? descriptor_copy_above(place->folder, 0)
                   : -1;
    AUTO_CLOSE int file =
        openat(place->folder, place->name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 && (errno == ENOENT || errno == ELOOP))
        errno = ESTALE;
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    errno = ESTALE;
    return (status.st_mode & S_IFMT) == kind ? descriptor_take(&file) : -1;
}

void place_close(struct place *place)
{
    descriptor_close(&place->folder);
    free(place->path);
    place->path = NULL;
}
