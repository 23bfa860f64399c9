#include "image/input_disk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "image/ignore.h"
#include "protocol/request.h"
#include "protocol/tree.h"

struct packer {
    struct erofs_writer *disk;
    const struct input_source *source;
    struct packed_input *packed;
    struct hasher hasher;
    struct error *error;
};

/* One name on the host, and where it goes. */
struct entry {
    int folder;
    const char *name;
    const char *path; /* within the input */
    size_t parent_node;
    const char *node_name;
    int depth;
};

static bool pack_entry(struct packer *packer, const struct entry *entry);

static bool cannot_read(const struct packer *packer, const struct entry *entry)
{
    error_set_errno(packer->error, "cannot read %s", entry->depth ? entry->path : entry->name);
    return fail_remedy(packer->error, "make it readable, or `exclude` it");
}

static bool cannot_write(const struct packer *packer)
{
    error_set_errno(packer->error, "cannot write the input disk");
    return fail_remedy(packer->error, "free some space, or `exclude` what the task does not need");
}

static bool copy_file(struct packer *packer, const struct entry *entry, int file,
                      const struct extent *extent, struct digest *digest)
{
    static uint8_t block[256 * 1024];
    struct hasher hasher = hasher_start();
    for (uint64_t done = 0, step; done < extent->size; done += step) {
        step = MIN(extent->size - done, sizeof block);
        if (packer->source->interrupted && packer->source->interrupted())
            return fail(packer->error, "interrupted");
        if (!read_exact(file, block, step))
            return errno == ENODATA
                       ? fail(packer->error,
                              "%s shrank while it was read; let it settle, or `exclude` it",
                              entry->path)
                       : cannot_read(packer, entry);
        hasher_add(&hasher, block, step);
        bool hole = block[0] == 0 && memcmp(block, block + 1, step - 1) == 0;
        if (!hole && !write_all_at(packer->disk->fd, block, step, extent->offset + done))
            return cannot_write(packer);
    }
    *digest = hasher_finish(&hasher);
    return true;
}

static bool pack_content(struct packer *packer, const struct entry *entry, int file,
                         const struct stat *status, size_t node)
{
    AUTO_FREE char *target =
        S_ISLNK(status->st_mode) ? read_link(entry->folder, entry->name) : NULL;
    if (S_ISLNK(status->st_mode) && !target)
        return cannot_read(packer, entry);
    struct extent_map *map = &packer->packed->map;
    struct extent *extent = ARRAY_PUSH(map->extents, map->count);
    *extent = (struct extent){.path = heap_string(entry->path),
                              .mode = status->st_mode,
                              .size = target ? strlen(target) : (uint64_t)status->st_size};
    if (!erofs_allocate(packer->disk, node, extent->size, &extent->offset) ||
        (target && !write_all_at(packer->disk->fd, target, extent->size, extent->offset)))
        return cannot_write(packer);

    struct digest digest;
    if (target)
        digest = digest_of(target, extent->size);
    else if (!copy_file(packer, entry, file, extent, &digest))
        return false;
    hasher_add_entry(&packer->hasher, status->st_mode, &digest, entry->path);
    packer->packed->bytes += extent->size;
    return true;
}

static bool pack_folder(struct packer *packer, const struct entry *entry, int folder, size_t node)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!list_folder(folder, &names))
        return cannot_read(packer, entry);
    if (entry->depth > 0)
        hasher_add_entry(&packer->hasher, S_IFDIR, NULL, entry->path);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(entry->depth ? entry->path : "", names.items[i]);
        if (!pack_entry(packer, &(struct entry){folder, names.items[i], path, node, names.items[i],
                                                entry->depth + 1}))
            return false;
    }
    return true;
}

static bool is_reserved(const struct packer *packer, const struct entry *entry)
{
    const struct string_list *reserved = packer->source->reserved;
    AUTO_FREE char *path = path_join(packer->source->from, entry->path);
    for (size_t i = 0; i < reserved->count; i++)
        if (strcmp(reserved->items[i], path) == 0)
            return true;
    return false;
}

static bool is_left_out(const struct packer *packer, const struct entry *entry, mode_t mode)
{
    struct packed_input *packed = packer->packed;
    if (ignore_match(packer->source->exclude, entry->path, S_ISDIR(mode)) == IGNORE_EXCLUDED ||
        is_reserved(packer, entry)) {
        packed->excluded++;
        return true;
    }
    if (S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode))
        return false;
    if (packed->skipped++ == 0)
        packed->first_skipped = heap_string(entry->path);
    return true;
}

static bool pack_entry(struct packer *packer, const struct entry *entry)
{
    struct stat status;
    if (fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return cannot_read(packer, entry);
    if (entry->depth > 0 && is_left_out(packer, entry, status.st_mode))
        return true;
    if (packer->disk->count > TREE_ENTRIES_MAX || entry->depth > TREE_DEPTH_MAX ||
        strlen(entry->path) >= PATH_MAX)
        return fail(packer->error,
                    "inputs hold at most %d entries, %d folders deep, with paths under %d bytes; "
                    "`exclude` what the task does not need",
                    TREE_ENTRIES_MAX, TREE_DEPTH_MAX, PATH_MAX);

    mode_t kind = status.st_mode & S_IFMT;
    AUTO_CLOSE int file = -1;
    if (kind != S_IFLNK) {
        file = openat(entry->folder, entry->name,
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (file < 0 || fstat(file, &status) < 0)
            return cannot_read(packer, entry);
        if ((status.st_mode & S_IFMT) != kind)
            return fail(packer->error,
                        "%s changed while it was read; let it settle, or `exclude` it",
                        entry->path);
    }

    size_t node = erofs_add(packer->disk, entry->parent_node, entry->node_name, status.st_mode,
                            status.st_mtim);
    return kind == S_IFDIR ? pack_folder(packer, entry, file, node)
                           : pack_content(packer, entry, file, &status, node);
}

bool input_disk_add(struct erofs_writer *disk, uint32_t index, const struct input_source *source,
                    struct packed_input *packed, struct error *error)
{
    struct packer packer = {disk, source, packed, hasher_start(), error};
    AUTO_FREE char *layer_name = heap_format("%u", index);
    AUTO_FREE char *entry_name = heap_format(INPUT_ENTRY_PREFIX "%u", index);
    size_t layer = erofs_add(disk, 0, layer_name, S_IFDIR | 0755, (struct timespec){0});
    if (!pack_entry(&packer,
                    &(struct entry){AT_FDCWD, source->from, source->name, layer, entry_name, 0}))
        return false;
    packed->digest = hasher_finish(&packer.hasher);
    return true;
}

void packed_input_free(struct packed_input *packed)
{
    extent_map_free(&packed->map);
    free(packed->name);
    free(packed->path);
    free(packed->first_skipped);
}
