#include "host/inputs/input_disk.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/inputs/holders.h"
#include "host/inputs/scanner.h"
#include "host/inputs/trimming.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "lib/formats/ignore.h"
#include "lib/formats/patterns.h"
#include "lib/protocol/request.h"
#include "lib/protocol/tree.h"
#include "lib/protocol/withholding.h"

enum { SKIPPED_NAMED_MAX = 20, WITHHELD_MAX = 100000 };

struct packer {
    struct erofs_writer *disk; /* NULL if the files are only searched */
    const struct input_source *source;
    struct packed_input *packed;
    struct hasher hasher;
    struct error *error;
    size_t entries; /* of this input and of those before it */
    struct key_holders holders;
    struct scanner *scanner;
};

/* One name on the host, and where it goes. */
struct entry {
    int folder;
    const char *name;
    const char *path; /* within the input */
    size_t parent_node;
    const char *node_name;
    int depth;
    bool is_in_trimmed; /* its folder is git's, and has had its history trimmed */
};

static bool pack_entry(struct packer *packer, const struct entry *entry);

static bool cannot_read(const struct packer *packer, const struct entry *entry)
{
    if (packer->source->is_live && entry->depth > 0 && (errno == ENOENT || errno == EACCES))
        return true;
    error_set_errno(packer->error, "cannot read %s",
                    entry->depth ? entry->path : packer->source->from);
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
    enum { BLOCK_SIZE = 256 << 10 };
    AUTO_FREE char *joined = entry->depth ? path_join(packer->source->from, entry->path) : NULL;
    const char *path = joined ?: packer->source->from;
    enum holder_kind holds = HOLDS_NOTHING;
    struct hasher hasher = hasher_start();
    scanner_add(packer->scanner, path, extent->size);
    for (uint64_t done = 0, step; done < extent->size; done += step) {
        step = MIN(extent->size - done, BLOCK_SIZE);
        uint8_t *block = buffer_reserve(&packer->scanner->unsent, step);
        if (signals_pending_stop())
            return fail(packer->error, "interrupted");
        if (packer->source->is_live)
            memset(block, 0, step);
        if (!read_exact(file, block, step) && !(packer->source->is_live && errno == ENODATA))
            return errno == ENODATA
                       ? fail(packer->error,
                              "%s shrank while it was read; let it settle, or `exclude` it",
                              entry->path)
                       : cannot_read(packer, entry);
        packer->scanner->unsent.length += step;
        holds = done ? holds : holder_kind_of(path, block, step);
        if (packer->disk || holds)
            hasher_add(&hasher, block, step);
        bool is_kept = packer->disk && (block[0] != 0 || memcmp(block, block + 1, step - 1) != 0);
        if (is_kept && !write_all_at(packer->disk->fd, block, step, extent->offset + done))
            return cannot_write(packer);
        if (!scanner_send(packer->scanner, packer->error))
            return false;
    }
    *digest = hasher_finish(&hasher);
    if (!holds)
        return true;
    AUTO_FREE char *link = heap_format("/proc/self/fd/%d", file),
                   *location = read_link(AT_FDCWD, link);
    key_holders_add(&packer->holders, holds, entry->path, location ?: link, digest);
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
    if (target) {
        scanner_add(packer->scanner, "", extent->size);
        buffer_add_text(&packer->scanner->unsent, target);
    }
    if (packer->disk &&
        (!erofs_allocate(packer->disk, node, extent->size, &extent->offset) ||
         (target && !write_all_at(packer->disk->fd, target, extent->size, extent->offset))))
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

/* A working tree's, a submodule's, or the input itself. Any other is a file of the project. */
static bool is_git_folder(const struct entry *entry, const struct string_list *names)
{
    return string_list_has(names, "HEAD") && string_list_has(names, "objects") &&
           (entry->depth == 0 || strcmp(entry->name, ".git") == 0 ||
            fnmatch("*.git/modules/*", entry->path, 0) == 0);
}

/* Leaves the names of what `*trimmed` has, and of those files of git's that tell of no commit. */
static bool trim_history(struct packer *packer, const struct entry *entry, int folder,
                         struct string_list *names, int *trimmed)
{
    static const char *const kept[] = {"HEAD", "config", "description", "hooks", "info", "modules"};
    AUTO_STRINGS struct string_list all = *names;
    *names = (struct string_list){0};
    *trimmed = trimming_obtain(packer->source, folder, packer->error);
    if (*trimmed < 0) {
        error_prepend(packer->error, "cannot trim the history in %s",
                      entry->depth ? entry->path : packer->source->from);
        return fail_remedy(packer->error, "give a whole clone, or `exclude` that folder");
    }
    if (!list_folder(*trimmed, names))
        return cannot_read(packer, entry);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (string_list_has(&all, kept[i]) && !string_list_has(names, kept[i]))
            string_list_add(names, kept[i]);
    string_list_sort(names);
    return true;
}

static bool pack_folder(struct packer *packer, const struct entry *entry, int folder, size_t node)
{
    AUTO_STRINGS struct string_list names = {0};
    AUTO_CLOSE int trimmed = -1;
    if (!list_folder(folder, &names))
        return cannot_read(packer, entry);
    bool trims = packer->source->history != HISTORY_ALL;
    if (trims && is_git_folder(entry, &names) &&
        !trim_history(packer, entry, folder, &names, &trimmed))
        return false;
    if (entry->depth > 0)
        hasher_add_entry(&packer->hasher, S_IFDIR, NULL, entry->path);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *path = path_join(entry->depth ? entry->path : "", name);
        int holder = trimmed >= 0 && faccessat(trimmed, name, F_OK, 0) == 0 ? trimmed : folder;
        /* `git gc` lists every branch there. */
        if (entry->is_in_trimmed && strcmp(entry->name, "info") == 0 && strcmp(name, "refs") == 0)
            continue;
        if (!pack_entry(packer, &(struct entry){holder, name, path, node, name, entry->depth + 1,
                                                trimmed >= 0}))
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
    ignore_drop_matching(&packed->idle_patterns, entry->path, S_ISDIR(mode));
    if (ignore_match(packer->source->exclude, entry->path, S_ISDIR(mode)) == IGNORE_EXCLUDED ||
        is_reserved(packer, entry)) {
        if (packed->excluded++ < WITHHELD_MAX)
            string_list_add(&packed->withheld, path_mark_of(entry->path).hex);
        return true;
    }
    if (S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode))
        return false;
    if (packed->skipped++ < SKIPPED_NAMED_MAX)
        string_list_add(&packed->skipped_paths, entry->path);
    return true;
}

static bool pack_entry(struct packer *packer, const struct entry *entry)
{
    struct stat status;
    if (fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return cannot_read(packer, entry);
    if (entry->depth > 0 && is_left_out(packer, entry, status.st_mode))
        return true;
    if (withheld_is_in(packer->source->secrets, entry->path, strlen(entry->path)))
        return fail(
            packer->error,
            "a file's name holds the value of a [secret]; rename the file, or `exclude` it");
    if (packer->entries++ > TREE_ENTRIES_MAX || entry->depth > TREE_DEPTH_MAX ||
        strlen(entry->path) >= PATH_MAX)
        return fail(packer->error,
                    "inputs, and each share, hold at most %d entries, %d folders deep, with paths "
                    "under %d bytes; "
                    "`exclude` what the task does not need",
                    TREE_ENTRIES_MAX, TREE_DEPTH_MAX, PATH_MAX);

    mode_t kind = status.st_mode & S_IFMT;
    AUTO_CLOSE int file = -1;
    if (kind != S_IFLNK) {
        file = openat(entry->folder, entry->name,
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (file < 0 || fstat(file, &status) < 0)
            return cannot_read(packer, entry);
        if ((status.st_mode & S_IFMT) == kind && !file_settle_size(&file, &status))
            return cannot_read(packer, entry);
        if ((status.st_mode & S_IFMT) != kind)
            return fail(packer->error,
                        "%s changed while it was read; let it settle, or `exclude` it",
                        entry->path);
    }

    if (entry->depth == 0)
        packer->packed->keys.is_one_file = kind != S_IFDIR;
    size_t node = packer->disk ? erofs_add(packer->disk, entry->parent_node, entry->node_name,
                                           status.st_mode, status.st_mtim)
                               : 0;
    return kind == S_IFDIR ? pack_folder(packer, entry, file, node)
                           : pack_content(packer, entry, file, &status, node);
}

/* Such a pattern was most likely meant as a path from Windows, and the file would go in. */
static bool check_idle_patterns(const struct packer *packer)
{
    const struct string_list *idle = &packer->packed->idle_patterns;
    for (size_t i = 0; i < idle->count; i++)
        if (strchr(idle->items[i], '\\') && idle->items[i][0] != '!')
            return fail(packer->error,
                        "`exclude = %s` matches nothing, and a backslash does not part folders; "
                        "write / there, or remove the line",
                        idle->items[i]);
    return true;
}

/* An input that is one file has a name on the host, and one in the guest. */
static bool note_hits(const struct packer *packer)
{
    const struct string_list *allow = packer->source->allow;
    struct packed_input *packed = packer->packed;
    if (!scanner_finish(packer->scanner, packer->error))
        return false;
    for (struct scan_hit hit; scanner_next_hit(packer->scanner, &hit);) {
        if (hit.index >= packed->map.count)
            return fail(packer->error, "cordon-scan gave a malformed answer");
        const char *path = packed->map.extents[hit.index].path;
        key_findings_add(&packed->keys, &(struct key_hit){path, "", hit.what, hit.is_secret}, NULL,
                         patterns_allow(allow, path) ||
                             (packed->keys.is_one_file &&
                              patterns_allow(allow, path_name(packer->source->from))));
    }
    return true;
}

static bool pack_top(struct packer *packer, size_t layer, const char *node_name)
{
    const struct input_source *source = packer->source;
    /* The path was checked as it resolved then, so a link that has come into it since is refused.
     */
    AUTO_FREE char *above = path_parent(source->from);
    AUTO_CLOSE int folder = open_resolved(AT_FDCWD, above, O_PATH, 0, RESOLVE_NO_SYMLINKS);
    const char *name = *path_name(source->from) ? path_name(source->from) : ".";
    if (folder < 0)
        return fail_errno(packer->error, "cannot read %s", source->from);
    packer->packed->keys.searched = true;
    for (size_t i = 0; i < source->exclude->count; i++)
        string_list_add(&packer->packed->idle_patterns, source->exclude->items[i]);
    SCANNER(scanner);
    packer->scanner = &scanner;
    bool packed =
        scanner_start(&scanner, source->secrets, source->waivers, packer->error) &&
        pack_entry(packer,
                   &(struct entry){folder, name, source->name, layer, node_name, 0, false}) &&
        check_idle_patterns(packer) && note_hits(packer) &&
        holders_search(&packer->holders, source, false, &packer->packed->keys, packer->error);
    packer->scanner = NULL;
    key_holders_free(&packer->holders);
    return packed;
}

bool input_disk_add(struct erofs_writer *disk, uint32_t index, const struct input_source *source,
                    struct packed_input *packed, struct error *error)
{
    AUTO_FREE char *layer_name = heap_format("%u", index);
    AUTO_FREE char *entry_name = heap_format(INPUT_ENTRY_PREFIX "%u", index);
    size_t layer = erofs_add(disk, 0, layer_name, S_IFDIR | 0755, (struct timespec){0});
    struct packer packer = {disk, source, packed, hasher_start(), error, disk->count, {0}, NULL};
    if (!pack_top(&packer, layer, entry_name))
        return false;
    packed->digest = hasher_finish(&packer.hasher);
    return key_findings_check(&packed->keys, error);
}

bool input_search(const struct input_source *source, struct packed_input *packed,
                  struct error *error)
{
    return pack_top(&(struct packer){NULL, source, packed, hasher_start(), error, 0, {0}, NULL}, 0,
                    NULL);
}
