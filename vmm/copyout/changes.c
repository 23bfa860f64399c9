#include "copyout/changes.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "base/text.h"
#include "copyout/diff.h"
#include "copyout/extract.h"
#include "image/ignore.h"
#include "protocol/tree.h"

/* Both versions of a file are held in memory. */
enum { FILE_SIZE_MAX = 256 * 1024 * 1024 };

struct comparison {
    const struct changes_job *job;
    struct copyout_report *report;
    struct tree_reader reader;
    struct hasher hasher;
    size_t next_original;
    struct string_list *ignore_files; /* by index into the originals; read when first needed */
};

static const struct file_version no_file = {.content = ""};

static bool in_git_folder(const char *path)
{
    AUTO_FREE char *parts = heap_format("/%s/", path);
    return strcasestr(parts, "/.git/");
}

static bool check_size(const char *path, uint64_t size, struct error *error)
{
    return size <= FILE_SIZE_MAX ||
           fail(error,
                "%s is over %s, too large for a patch; bring it back by an output with a `path`",
                path, size_text(FILE_SIZE_MAX).text);
}

static bool read_original(const struct comparison *comparison, const struct extent *extent,
                          struct buffer *content)
{
    struct error *error = &comparison->report->error;
    if (!check_size(extent->path, extent->size, error))
        return false;
    if (!read_exact_at(comparison->job->input_disk, buffer_reserve(content, extent->size),
                       extent->size, extent->offset))
        return fail_errno(error, "cannot read the input's own %s", extent->path);
    content->length = extent->size;
    return true;
}

static const struct string_list *ignore_file_in(struct comparison *comparison, const char *path,
                                                int folder_length)
{
    AUTO_FREE char *name = heap_format("%.*s.gitignore", folder_length, path);
    const struct extent *extent = extent_map_find(comparison->job->originals, name);
    if (!extent || !S_ISREG(extent->mode))
        return NULL;
    struct string_list *patterns =
        &comparison->ignore_files[extent - comparison->job->originals->extents];
    AUTO_BUFFER struct buffer content = {0};
    if (patterns->count == 0 && read_original(comparison, extent, &content))
        ignore_parse(patterns, buffer_text(&content));
    return patterns;
}

/* Asks about each folder on the way to the file; for each, the nearest .gitignore decides. */
static bool is_ignored(struct comparison *comparison, const char *path)
{
    struct {
        const struct string_list *patterns;
        size_t start;
    } levels[TREE_DEPTH_MAX];
    size_t level_count = 0;
    for (size_t start = 0, end = 0; path[end]; start = end + 1) {
        end = start + strcspn(path + start, "/");
        levels[level_count].patterns = ignore_file_in(comparison, path, (int)start);
        levels[level_count].start = start;
        level_count += levels[level_count].patterns != NULL;

        AUTO_FREE char *prefix = heap_format("%.*s", (int)end, path);
        enum ignore_verdict verdict = IGNORE_UNMATCHED;
        for (size_t i = level_count; i-- > 0 && verdict == IGNORE_UNMATCHED;)
            verdict = ignore_match(levels[i].patterns, prefix + levels[i].start, path[end] == '/');
        if (verdict == IGNORE_EXCLUDED)
            return true;
    }
    return false;
}

static bool write_change(struct comparison *comparison, const char *path,
                         const struct extent *original, struct file_version new)
{
    struct copyout_report *report = comparison->report;
    AUTO_BUFFER struct buffer content = {0};
    AUTO_BUFFER struct buffer patch = {0};
    if (original && !read_original(comparison, original, &content))
        return false;
    struct file_version old = {original ? original->mode : 0, buffer_bytes(&content),
                               content.length};
    if (!diff_file(&patch, path, old, new, &report->error))
        return false;
    if (patch.length > comparison->job->size_limit - report->bytes)
        return fail(&report->error,
                    "the patch is larger than its `size` of %s, from %s on; raise that",
                    size_text(comparison->job->size_limit).text, path);
    if (!write_all(comparison->job->patch, buffer_bytes(&patch), patch.length))
        return fail_errno(&report->error, "cannot write the patch");
    hasher_add(&comparison->hasher, buffer_bytes(&patch), patch.length);
    report->bytes += patch.length;
    report->files += patch.length > 0;
    return true;
}

/* What the listing passed over on its way to `path`, or to its end, is gone. */
static bool write_deletions(struct comparison *comparison, const char *path)
{
    const struct extent_map *originals = comparison->job->originals;
    for (; comparison->next_original < originals->count; comparison->next_original++) {
        const struct extent *original = &originals->extents[comparison->next_original];
        if (path && path_compare(original->path, path) >= 0)
            break;
        if (!in_git_folder(original->path) &&
            !write_change(comparison, original->path, original, no_file))
            return false;
    }
    return true;
}

static bool skip_content(struct comparison *comparison)
{
    static uint8_t block[65536];
    for (uint64_t left = comparison->reader.entry.size; left > 0; left -= MIN(left, sizeof block))
        if (!tree_read_content(&comparison->reader, block, MIN(left, sizeof block),
                               &comparison->report->error))
            return false;
    return true;
}

static bool compare_file(struct comparison *comparison)
{
    const struct tree_entry *entry = &comparison->reader.entry;
    struct copyout_report *report = comparison->report;
    if (!write_deletions(comparison, entry->path))
        return false;
    const struct extent *original = extent_map_find(comparison->job->originals, entry->path);
    comparison->next_original += original != NULL;
    if (entry->unchanged)
        return original ||
               fail(&report->error, "the guest calls %s unchanged, but the input has no such file",
                    entry->path);
    if (in_git_folder(entry->path) || (!original && is_ignored(comparison, entry->path)))
        return skip_content(comparison);

    AUTO_BUFFER struct buffer content = {0};
    if (!check_size(entry->path, entry->size, &report->error) ||
        !tree_read_content(&comparison->reader, buffer_reserve(&content, entry->size + 1),
                           entry->size, &report->error))
        return false;
    content.length = entry->size;
    if (S_ISLNK(entry->mode) && !link_stays_inside(entry->path, buffer_text(&content))) {
        copyout_note_skipped(report, entry->path);
        return true;
    }
    return write_change(comparison, entry->path, original,
                        (struct file_version){entry->mode, buffer_bytes(&content), content.length});
}

static bool compare_tree(struct comparison *comparison)
{
    struct tree_reader *reader = &comparison->reader;
    while (tree_read_entry(reader, &comparison->report->error)) {
        if (reader->ended)
            return write_deletions(comparison, NULL);
        if (S_ISREG(reader->entry.mode) || S_ISLNK(reader->entry.mode)) {
            if (!compare_file(comparison))
                return false;
        } else if (!S_ISDIR(reader->entry.mode)) {
            copyout_note_skipped(comparison->report, reader->entry.path);
        }
    }
    return false;
}

bool changes_write(const struct changes_job *job, struct copyout_report *report)
{
    AUTO_FREE struct string_list *ignore_files =
        heap_zeroed(job->originals->count * sizeof *ignore_files);
    struct comparison comparison = {.job = job,
                                    .report = report,
                                    .reader.fd = job->tree,
                                    .hasher = hasher_start(),
                                    .ignore_files = ignore_files};
    bool complete = compare_tree(&comparison);
    report->digest = hasher_finish(&comparison.hasher);
    for (size_t i = 0; i < job->originals->count; i++)
        string_list_free(&ignore_files[i]);
    return complete;
}
