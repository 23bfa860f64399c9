#include "host/inputs/fingerprint.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/ignore.h"
#include "lib/protocol/tree.h"

struct walk {
    struct fingerprint *fingerprint;
    const struct input_source *source;
    struct string_list reserved; /* within the input */
    struct buffer facts;
    dev_t device;
    char path[PATH_MAX];
};

/* On tmpfs a write through a mapping changes no time, and a server's times are cached. */
static bool has_exact_times(int folder, const char *name)
{
    static const unsigned long exact[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                          F2FS_SUPER_MAGIC, SQUASHFS_MAGIC};
    AUTO_CLOSE int file = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct statfs system;
    bool is_known = false;
    for (size_t i = 0; fstatfs(file, &system) == 0 && i < COUNT_OF(exact); i++)
        is_known |= (unsigned long)system.f_type == exact[i];
    return is_known;
}

/* A page that is mapped, and is dirty already, can be written again with no change of time. No
 * lease is given while that could be; and an hour after its last change, a file has no such page.
 */
static bool is_settled(int folder, const char *name, const struct stat *status)
{
    int64_t age =
        clock_read(CLOCK_REALTIME) - status->st_ctim.tv_sec * SECOND - status->st_ctim.tv_nsec;
    if (age < (status->st_ctim.tv_nsec ? 50 * MILLISECOND : 2 * SECOND))
        return false;
    if (!S_ISREG(status->st_mode) || age > 3600 * SECOND)
        return true;
    AUTO_CLOSE int file =
        openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    /* A writer that comes meanwhile sends this signal, which by default does nothing. */
    return fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_RDLCK) == 0;
}

static bool add_entry(struct walk *walk, int folder, const char *name, size_t length, int depth);

/* A folder that has not changed lists its names in the same order. */
static bool add_folder(struct walk *walk, int folder, const char *name, size_t length, int depth)
{
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = file >= 0 && depth <= TREE_DEPTH_MAX ? fdopendir(file) : NULL;
    if (!listing)
        return false;
    int inner = descriptor_take(&file);
    bool is_whole = true;
    for (struct dirent *entry; is_whole && (errno = 0, entry = readdir(listing));) {
        size_t end = length + (depth > 0) + strlen(entry->d_name);
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        walk->path[length] = '/';
        is_whole =
            end < sizeof walk->path &&
            memcpy(walk->path + length + (depth > 0), entry->d_name, strlen(entry->d_name) + 1) &&
            add_entry(walk, inner, entry->d_name, end, depth + 1);
    }
    is_whole = is_whole && errno == 0;
    closedir(listing);
    return is_whole;
}

static bool add_entry(struct walk *walk, int folder, const char *name, size_t length, int depth)
{
    struct fingerprint *fingerprint = walk->fingerprint;
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (depth > 0 && (string_list_has(&walk->reserved, walk->path) ||
                      ignore_match(walk->source->exclude, walk->path, S_ISDIR(status.st_mode)) ==
                          IGNORE_EXCLUDED))
        return true;
    if (++fingerprint->entries > TREE_ENTRIES_MAX ||
        ((depth == 0 || status.st_dev != walk->device) && !has_exact_times(folder, name)) ||
        (fingerprint->must_be_settled && !is_settled(folder, name, &status)))
        return false;
    /* Only where it changes, as there is then less to hash. */
    if (status.st_dev != walk->device)
        buffer_add(&walk->facts, (uint64_t[]){0, status.st_dev}, 2 * sizeof(uint64_t));
    walk->device = status.st_dev;
    fingerprint->bytes += (uint64_t)status.st_size;
    const uint64_t facts[] = {status.st_ino, (uint64_t)status.st_ctim.tv_sec << 30 |
                                                 (uint64_t)status.st_ctim.tv_nsec};
    buffer_add(&walk->facts, facts, sizeof facts);
    return !S_ISDIR(status.st_mode) || add_folder(walk, folder, name, length, depth);
}

bool fingerprint_add(struct fingerprint *fingerprint, const struct input_source *source)
{
    struct walk walk = {.fingerprint = fingerprint, .source = source};
    for (size_t i = 0; i < source->reserved->count; i++) {
        const char *path = source->reserved->items[i];
        if (!path_within(path, source->from))
            continue;
        path += strlen(source->from);
        string_list_add(&walk.reserved, path + (*path == '/'));
    }
    bool is_whole = add_entry(&walk, AT_FDCWD, source->from, 0, 0);
    buffer_put_strings(&walk.facts, &walk.reserved);
    hasher_add(&fingerprint->hasher, buffer_bytes(&walk.facts), walk.facts.length);
    string_list_free(&walk.reserved);
    buffer_free(&walk.facts);
    return is_whole;
}
