#include "jailed/copyout/extract.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/tree.h"

enum { BENEATH = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV };

/* An entry takes up a host's disk even when it is empty. This much of it counts toward the limit,
 * once there are more than a few. */
enum { ENTRY_COST = 4096, FREE_ENTRIES = 1024 };

struct extractor {
    struct tree_reader reader;
    bool is_item;
    struct copyout_report *report;
    struct hasher hasher;
    int folder; /* the current entry's */
};

/* The folders above a link are real ones, so leading ".." parts go where they seem to. After a
 * name, which may be another link, a ".." could go anywhere. */
bool link_stays_inside(const char *path, const char *target)
{
    int depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    if (*target == '/')
        return false;
    for (size_t length; *target; target += length + (target[length] == '/')) {
        length = strcspn(target, "/");
        if (length == 2 && strncmp(target, "..", 2) == 0) {
            if (depth-- <= 0)
                return false;
        } else if (length > 1 || (length == 1 && *target != '.')) {
            depth = 0;
        }
    }
    return true;
}

static bool cannot_write(const struct extractor *extractor)
{
    return fail_errno(&extractor->report->error, "cannot write %s", extractor->reader.entry.path);
}

static void count(struct extractor *extractor, const struct digest *content)
{
    const struct tree_entry *entry = &extractor->reader.entry;
    hasher_add_entry(&extractor->hasher, entry->mode, content, entry->path);
    extractor->report->files += !S_ISDIR(entry->mode);
    extractor->report->bytes += entry->size;
}

static bool fill_file(struct extractor *extractor, int file)
{
    static uint8_t block[65536];
    const struct tree_entry *entry = &extractor->reader.entry;
    struct hasher hasher = hasher_start();
    for (uint64_t left = entry->size, step; left > 0; left -= step) {
        step = MIN(left, sizeof block);
        if (!tree_read_content(&extractor->reader, block, step, &extractor->report->error))
            return false;
        if (!write_all(file, block, step))
            return cannot_write(extractor);
        hasher_add(&hasher, block, step);
    }
    futimens(file, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = entry->modified}});
    struct digest digest = hasher_finish(&hasher);
    count(extractor, &digest);
    return true;
}

static bool make_file(struct extractor *extractor)
{
    const struct tree_entry *entry = &extractor->reader.entry;
    const char *name = path_name(entry->path);
    AUTO_CLOSE int file = open_resolved(extractor->folder, name, O_WRONLY | O_CREAT | O_EXCL,
                                        (entry->mode & 0755) | 0600, BENEATH);
    if (file < 0)
        return cannot_write(extractor);
    if (fill_file(extractor, file))
        return true;
    unlinkat(extractor->folder, name, 0);
    return false;
}

static bool make_link(struct extractor *extractor)
{
    const struct tree_entry *entry = &extractor->reader.entry;
    char target[PATH_MAX] = {0};
    if (!tree_read_content(&extractor->reader, target, entry->size, &extractor->report->error))
        return false;
    const char *inner = extractor->is_item ? tree_path_in_item(entry->path) : entry->path;
    if (strlen(target) != entry->size || !inner || !link_stays_inside(inner, target)) {
        copyout_leave_out(extractor->report, entry->path, LEFT_OUT_LINK);
        return true;
    }
    if (symlinkat(target, extractor->folder, path_name(entry->path)) < 0)
        return cannot_write(extractor);
    struct digest digest = digest_of(target, entry->size);
    count(extractor, &digest);
    return true;
}

static bool make_entry(struct extractor *extractor, int target)
{
    const struct tree_entry *entry = &extractor->reader.entry;
    AUTO_FREE char *parent = path_parent(entry->path);
    AUTO_CLOSE int folder = open_resolved(target, parent, O_PATH | O_DIRECTORY, 0, BENEATH);
    extractor->folder = folder;
    if (folder < 0)
        return cannot_write(extractor);
    if (S_ISREG(entry->mode))
        return make_file(extractor);
    if (S_ISLNK(entry->mode))
        return make_link(extractor);
    if (!S_ISDIR(entry->mode)) {
        copyout_leave_out(extractor->report, entry->path, copyout_reason_for(entry->mode));
        return true;
    }
    if (mkdirat(folder, path_name(entry->path), (entry->mode & 0755) | 0700) < 0)
        return cannot_write(extractor);
    count(extractor, NULL);
    return true;
}

static bool extract_entries(struct extractor *extractor, int target, uint64_t size_limit)
{
    struct tree_reader *reader = &extractor->reader;
    struct error *error = &extractor->report->error;
    for (uint64_t left = size_limit;;) {
        if (!tree_read_entry(reader, error))
            return false;
        if (reader->ended)
            return true;
        if (reader->entry.unchanged)
            return fail(error, "the guest sent a malformed entry");
        uint64_t cost = MAX(reader->entry.size, reader->count > FREE_ENTRIES ? ENTRY_COST : 0);
        if (cost > left)
            return fail(error, "it is larger than its `size` of %s, from %s on; raise that",
                        size_text(size_limit).text, reader->entry.path);
        left -= cost;
        if (!make_entry(extractor, target))
            return false;
    }
}

bool extract_tree(int tree, int target, const struct copyout_job *job,
                  struct copyout_report *report)
{
    struct extractor extractor = {
        .reader.fd = tree, .is_item = job->is_item, .report = report, .hasher = hasher_start()};
    bool complete = extract_entries(&extractor, target, job->size_limit);
    report->cut_off = extractor.reader.cut_off;
    report->digest = hasher_finish(&extractor.hasher);
    return complete;
}
