/* Whether a file counts depends on git's index and rules as the task left them, and those may come
 * anywhere in the listing. So all of it is received first, and the two sides are compared after. */
#include "jailed/copyout/changes.h"

#include <string.h>
#include <sys/stat.h>

#include "jailed/copyout/diff.h"
#include "jailed/copyout/git_form.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/tree.h"

struct comparison {
    const struct changes_job *job;
    struct copyout_report *report;
    struct hasher hasher;
    struct git_view *before, *now;
    char *last_ignored;
};

static struct file_version version_of(const struct extent *file, const struct buffer *content)
{
    return (struct file_version){file ? file->mode : 0, buffer_bytes(content), content->length};
}

static bool write_change(struct comparison *comparison, const struct extent *old,
                         const struct extent *new, const struct tracked *tracked)
{
    struct copyout_report *report = comparison->report;
    const char *path = (old ?: new)->path;
    AUTO_BUFFER struct buffer was = {0}, is = {0}, patch = {0}, none = {0};
    if ((old && !side_read(comparison->before->side, old, &was, &report->error)) ||
        (new && !side_read(comparison->now->side, new, &is, &report->error)))
        return false;
    if (!git_form_convert(comparison->before, path, tracked,
                          old && S_ISREG(old->mode) ? &was : &none,
                          new &&S_ISREG(new->mode) ? &is : &none)) {
        copyout_leave_out(report, path, LEFT_OUT_ENCODING);
        return true;
    }
    if (!diff_file(&patch, path, version_of(old, &was), version_of(new, &is), &report->error))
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

/* A folder that is ignored is named once, in place of its files. */
static bool leave_ignored(struct comparison *comparison, const char *path, size_t length)
{
    char *name = heap_format("%.*s%s", (int)length, path, path[length] ? "/" : "");
    if (!comparison->last_ignored || strcmp(name, comparison->last_ignored) != 0)
        copyout_leave_out(comparison->report, name, LEFT_OUT_IGNORED);
    free(comparison->last_ignored);
    comparison->last_ignored = name;
    return true;
}

static int by_text(const void *text, const void *item)
{
    return strcmp(text, *(char *const *)item);
}

/* The host has a file there already, which the guest never saw. */
static bool was_withheld(const struct string_list *marks, const char *path)
{
    for (const char *end = path; marks->count > 0 && *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = heap_format("%.*s", (int)(end - path), path);
        if (bsearch(path_mark_of(part).hex, (const void *)marks->items, marks->count,
                    sizeof *marks->items, by_text))
            return true;
    }
    return false;
}

/* The entry that stands where one of the path's folders was; or NULL. */
static const struct extent *entry_above(const struct extent_map *map, const char *path)
{
    const struct extent *found = NULL;
    for (const char *slash = path; !found && (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = heap_format("%.*s", (int)(slash - path), path);
        found = extent_map_find(map, folder);
    }
    return found;
}

/* With no index to say whether an ignored file is tracked, text is taken for the project's own. */
static bool is_seen(struct comparison *comparison, const struct extent *old, struct standing was)
{
    AUTO_BUFFER struct buffer content = {0};
    return !was.ignored ||
           (!was.has_index &&
            side_read(comparison->before->side, old, &content, &(struct error){0}) &&
            !memchr(buffer_bytes(&content), 0, content.length));
}

/* `next` is what the guest has after that place, or NULL. */
static bool compare_removed(struct comparison *comparison, const struct extent *old,
                            const struct extent *next)
{
    const struct extent *above = entry_above(&comparison->now->side->map, old->path);
    if (above && above->mode == TREE_UNREADABLE)
        return true;
    struct standing was = git_view_judge(comparison->before, old->path);
    bool is_in_the_way = above || (next && path_within(next->path, old->path));
    return is_in_the_way || is_seen(comparison, old, was)
               ? write_change(comparison, old, NULL, was.tracked)
               : leave_ignored(comparison, old->path, was.ignored);
}

static bool compare_present(struct comparison *comparison, const struct extent *old,
                            const struct extent *new)
{
    const char *path = new->path;
    bool is_unchanged = !(new->offset &SIDE_SPOOLED);
    if (is_unchanged &&
        git_view_tracks(comparison->before, path) == git_view_tracks(comparison->now, path))
        return true;
    struct standing is = git_view_judge(comparison->now, path);
    struct standing was = old ? git_view_judge(comparison->before, path) : (struct standing){0};
    if (is.ignored && was.tracked)
        return write_change(comparison, old, NULL, was.tracked);
    if (is.ignored && !(old && is_seen(comparison, old, was)))
        return leave_ignored(comparison, path, is.ignored);
    /* The input has it as it is, so no patch for that can add it. */
    if (is_unchanged)
        return !was.ignored || leave_ignored(comparison, path, strlen(path));
    if (!S_ISREG(new->mode) && !S_ISLNK(new->mode))
        copyout_leave_out(comparison->report, path, copyout_reason_for(new->mode));
    else if (!old && was_withheld(comparison->job->withheld, path))
        copyout_leave_out(comparison->report, path, LEFT_OUT_EXCLUDED);
    else
        return write_change(comparison, old, new, was.tracked);
    return true;
}

static bool compare_sides(struct comparison *comparison)
{
    const struct extent_map *before = &comparison->before->side->map,
                            *now = &comparison->now->side->map;
    bool is_whole = true;
    for (size_t i = 0, j = 0; is_whole && (i < before->count || j < now->count);) {
        const struct extent *old = i < before->count ? &before->extents[i] : NULL;
        const struct extent *new = j < now->count ? &now->extents[j] : NULL;
        INVARIANT(old || new);
        int order = !old ? 1 : !new ? -1 : path_compare(old->path, new->path);
        i += order <= 0;
        j += order >= 0;
        is_whole = side_path_is_gits((order < 0 ? old : new)->path) ||
                   (order < 0 ? compare_removed(comparison, old, new)
                              : compare_present(comparison, order == 0 ? old : NULL, new));
    }
    return is_whole;
}

static bool compare(const struct changes_job *job, const struct side *originals,
                    const struct side *received, struct copyout_report *report)
{

    AUTO_VIEW struct git_view before = git_view_open(originals, NULL);
    AUTO_VIEW struct git_view now = git_view_open(received, &before);
    struct comparison comparison = {job, report, hasher_start(), &before, &now, NULL};
    bool is_whole = compare_sides(&comparison);
    report->digest = hasher_finish(&comparison.hasher);
    free(comparison.last_ignored);
    return is_whole;
}

bool changes_write(const struct changes_job *job, struct copyout_report *report)
{
    struct side originals = {job->originals ? *job->originals : (struct extent_map){0},
                             job->originals ? job->input_disk : NULL, job->spool, 0};
    bool complete = job->originals ||
                    side_receive(&originals, job->tree, NULL, job->spool_limit, &report->error);
    struct side received = {
        .input_disk = originals.input_disk, .spool = job->spool, .spool_end = originals.spool_end};
    complete =
        complete &&
        side_receive(&received, job->tree, &originals.map, job->spool_limit, &report->error) &&
        compare(job, &originals, &received, report);
    extent_map_free(&received.map);
    if (!job->originals)
        extent_map_free(&originals.map);
    return complete;
}
