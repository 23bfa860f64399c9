#include "step/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/protocol/request.h"
#include "step/copying.h"
#include "step/layers.h"
#include "step/parts.h"

#define OWN "mounts" /* beside the layers; emptied for each step */
#define CACHES "caches"

enum { FILE_SIZE_MAX = 1 << 20 };

static bool add(struct mounts *mounts, const char *source, const char *target, bool is_writable,
                struct error *error)
{
    struct mount *mount = ARRAY_PUSH(mounts->items, mounts->count);
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    mount->target = heap_string(target);
    mount->tree = tree_open(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return (mount->tree >= 0 && (is_writable || tree_set(mount->tree, "", AT_EMPTY_PATH, &read_only,
                                                         sizeof read_only) == 0)) ||
           fail_errno(error, "cannot mount %s", target);
}

static char *new_source(const struct mounts *mounts)
{
    return heap_format(OWN "/%zu", mounts->count);
}

static bool add_tmpfs(struct mounts *mounts, const char *target, json_int_t size,
                      struct error *error)
{
    AUTO_FREE char *source = new_source(mounts);
    AUTO_FREE char *options = size ? heap_format("size=%lld", size) : NULL;
    return system_mount("tmpfs", source, "tmpfs", MS_NOSUID | MS_NODEV, options, error) &&
           add(mounts, source, target, true, error);
}

/* A step may write to its copy. */
static bool add_network_file(struct mounts *mounts, const char *path, struct error *error)
{
    AUTO_FREE char *source = new_source(mounts);
    AUTO_BUFFER struct buffer text = {0};
    read_file(AT_FDCWD, path, FILE_SIZE_MAX, &text);
    if (!system_write_file(source, buffer_text(&text), error) ||
        !add(mounts, source, path, true, error))
        return false;
    mounts->items[mounts->count - 1].covers_link = true;
    return true;
}

static json_int_t number_at(const json_t *mount, const char *key)
{
    return json_integer_value(json_object_get(mount, key));
}

static bool set_owner_and_mode(const char *path, const json_t *mount, struct error *error)
{
    return (chown(path, (uid_t)number_at(mount, "uid"), (gid_t)number_at(mount, "gid")) == 0 &&
            chmod(path, (mode_t)number_at(mount, "mode")) == 0) ||
           fail_errno(error, "cannot prepare the mount on %s", text_at(mount, "target"));
}

/* A step gets the placeholder, as any command does. */
static bool add_secret(struct mounts *mounts, const json_t *mount, struct string_list *environment,
                       struct error *error)
{
    const char *id = path_name(text_at(mount, "id")), *target = text_at(mount, "target");
    const char *value = getenv(id);
    if (!value || strncmp(value, PLACEHOLDER_PREFIX, strlen(PLACEHOLDER_PREFIX)) != 0)
        return !json_is_true(json_object_get(mount, "required")) ||
               fail(error, "the step requires a secret; give the policy a [secret %s]", id);
    AUTO_FREE char *assignment = heap_format("%s=%s", text_at(mount, "env"), value);
    AUTO_FREE char *source = new_source(mounts);
    if (*assignment != '=')
        string_list_add(environment, assignment);
    return !*target ||
           (system_write_file(source, value, error) && set_owner_and_mode(source, mount, error) &&
            add(mounts, source, target, false, error));
}

/* Each cache's folder is named by its place in a list of their ids. */
static char *folder_of_cache(const char *id)
{
    for (unsigned number = 0;; number++) {
        AUTO_FREE char *label = heap_format(CACHES "/%u.id", number);
        AUTO_FREE char *known = read_link(AT_FDCWD, label);
        if (!known && symlink(id, label) < 0)
            return heap_string("");
        if (!known || strcmp(known, id) == 0)
            return heap_format(CACHES "/%u", number);
    }
}

static bool add_asked(struct mounts *mounts, const json_t *mount, struct string_list *environment,
                      struct error *error)
{
    const char *type = text_at(mount, "type"), *target = text_at(mount, "target");
    if (strcmp(type, "secret") == 0)
        return add_secret(mounts, mount, environment, error);
    if (strcmp(type, "tmpfs") == 0)
        return add_tmpfs(mounts, target, number_at(mount, "size"), error);
    AUTO_FREE char *source = new_source(mounts);
    bool has_files = json_is_true(json_object_get(mount, "has_files"));
    bool is_writable = json_is_true(json_object_get(mount, "rw"));
    if (has_files && !copying_put(source, error))
        return false;
    if (strcmp(type, "bind") == 0)
        return add(mounts, source, target, is_writable, error);
    AUTO_FREE char *cache = folder_of_cache(text_at(mount, "id"));
    if (access(cache, F_OK) < 0 && ((has_files ? rename(source, cache) : mkdir(cache, 0755)) < 0 ||
                                    !set_owner_and_mode(cache, mount, error)))
        return fail_errno(error, "cannot make the cache for %s", target);
    return add(mounts, cache, target, is_writable, error);
}

bool mounts_gather(struct mounts *mounts, const json_t *order, struct string_list *environment,
                   struct error *error)
{
    static const char *const shared[] = {"/proc", "/sys",     "/sys/fs/cgroup",
                                         "/dev",  "/dev/pts", "/dev/mqueue"};
    const json_t *asked = json_object_get(order, "mounts");
    AUTO_FREE char *ca_folder = path_parent(GUEST_CA_FILE);
    if (!remove_tree(layers_folder(), OWN) || !make_folders(CACHES, 0755))
        return fail_errno(error, "cannot prepare the writable disk");
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        if (!add(mounts, shared[i], shared[i], true, error))
            return false;
    if (!add_tmpfs(mounts, "/dev/shm", 0, error) ||
        !add_network_file(mounts, "/etc/hosts", error) ||
        !add_network_file(mounts, "/etc/resolv.conf", error) ||
        (access(GUEST_CA_FILE, F_OK) == 0 && !add(mounts, ca_folder, ca_folder, false, error)))
        return false;
    for (size_t i = 0; i < json_array_size(asked); i++)
        if (!add_asked(mounts, json_array_get(asked, i), environment, error))
            return false;
    return true;
}

static bool make_place(const char *path, bool is_folder, struct string_list *made)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        return true;
    AUTO_FREE char *parent = path_parent(path);
    if (!make_place(parent, true, made) ||
        (is_folder ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0)) < 0)
        return false;
    if (made)
        string_list_add(made, path);
    return true;
}

static bool make_place_for(const struct mount *mount, struct string_list *made, struct error *error)
{
    struct stat status;
    return (fstat(mount->tree, &status) == 0 &&
            make_place(mount->target, S_ISDIR(status.st_mode), made)) ||
           fail_errno(error, "cannot make a place to mount %s", mount->target);
}

static int by_target(const void *left, const void *right)
{
    return path_compare(((const struct mount *)left)->target,
                        ((const struct mount *)right)->target);
}

/* A place beneath another mount is made in that one, once it is attached. */
bool mounts_make_places(struct mounts *mounts, struct error *error)
{
    qsort(mounts->items, mounts->count, sizeof *mounts->items, by_target);
    const char *outer = NULL;
    for (size_t i = 0; i < mounts->count; i++) {
        if (outer && path_within(mounts->items[i].target, outer))
            continue;
        outer = mounts->items[i].target;
        if (!make_place_for(&mounts->items[i], &mounts->made, error))
            return false;
    }
    return true;
}

bool mounts_attach(const struct mounts *mounts, struct error *error)
{
    for (const struct mount *at = mounts->items; at < mounts->items + mounts->count; at++) {
        if (!make_place_for(at, NULL, error))
            return false;
        /* The step's own /proc is that of its own processes. */
        if ((strcmp(at->target, "/proc") == 0
                 ? mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL)
                 : tree_move(at->tree, "", AT_FDCWD, at->target,
                             MOVE_MOUNT_F_EMPTY_PATH |
                                 (at->covers_link ? 0 : MOVE_MOUNT_T_SYMLINKS))) < 0)
            return fail_errno(error, "cannot mount %s", at->target);
    }
    return true;
}

/* A folder stays if the step has put anything in it. */
void mounts_remove_places(const struct mounts *mounts)
{
    for (size_t i = mounts->made.count; i-- > 0;)
        remove(mounts->made.items[i]);
}

void mounts_free(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        descriptor_close(&mounts->items[i].tree);
        free(mounts->items[i].target);
    }
    free(mounts->items);
    string_list_free(&mounts->made);
}
