#include "jailed/copyout/side.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/tree.h"

/* The offset of an image's file whose content the guest did not send. */
#define UNSENT (SIDE_SPOOLED - 1)

bool side_path_is_gits(const char *path)
{
    for (const char *part = path; part; part = tree_path_in_item(part))
        if (*part == '.' && strncasecmp(part, ".git", 4) == 0 && (!part[4] || part[4] == '/'))
            return true;
    return false;
}

static bool is_ever_read(const struct tree_entry *entry)
{
    return entry->size <= SIDE_FILE_SIZE_MAX &&
           (!side_path_is_gits(entry->path) || fnmatch("*.git/*index*", entry->path, 0) == 0 ||
            fnmatch("*.git/info/*", entry->path, 0) == 0);
}

static bool take_content(struct tree_reader *reader, int spool, uint64_t *end, struct error *error)
{
    static uint8_t block[65536];
    for (uint64_t left = reader->entry.size, step; left > 0; left -= step) {
        step = MIN(left, sizeof block);
        if (!tree_read_content(reader, block, step, error))
            return false;
        if (spool >= 0 && !write_all_at(spool, block, step, *end))
            return fail_errno(error, "cannot keep the changed files in Cordon's cache");
        *end += spool >= 0 ? step : 0;
    }
    return true;
}

/* `next` is the first of the originals that may be in it. */
static void take_folder(struct side *side, const char *folder, const struct extent_map *originals,
                        size_t *next)
{
    while (*next < originals->count && path_compare(originals->extents[*next].path, folder) <= 0)
        ++*next;
    for (; *next < originals->count && path_within(originals->extents[*next].path, folder);
         ++*next) {
        struct extent *file = ARRAY_PUSH(side->map.extents, side->map.count);
        *file = originals->extents[*next];
        file->path = heap_string(file->path);
    }
}

bool side_receive(struct side *side, int tree, const struct extent_map *originals, uint64_t limit,
                  struct error *error)
{
    struct tree_reader reader = {.fd = tree};
    const struct tree_entry *entry = &reader.entry;
    size_t next = 0;
    for (uint64_t *end = &side->spool_end; tree_read_entry(&reader, error);) {
        if (reader.ended)
            return true;
        if (side->map.count > 0 &&
            path_compare(entry->path, side->map.extents[side->map.count - 1].path) <= 0)
            return fail(error, "the guest lists %s in a folder that it calls unchanged",
                        entry->path);
        if (S_ISDIR(entry->mode) && entry->unchanged && originals)
            take_folder(side, entry->path, originals, &next);
        if (S_ISDIR(entry->mode))
            continue;
        const struct extent *original = originals ? extent_map_find(originals, entry->path)
                                                  : &(struct extent){NULL, entry->mode, UNSENT, 0};
        if (entry->unchanged && !original)
            return fail(error, "the guest calls %s unchanged, but the input has no such file",
                        entry->path);
        struct extent *file = ARRAY_PUSH(side->map.extents, side->map.count);
        *file = entry->unchanged
                    ? *original
                    : (struct extent){NULL, entry->mode, *end | (originals ? SIDE_SPOOLED : 0),
                                      entry->size};
        file->path = heap_string(entry->path);
        bool is_kept = is_ever_read(entry);
        if (is_kept && entry->size > limit - *end)
            return fail(error, "its changed files take more than %s, from %s on",
                        size_text(limit).text, entry->path);
        if (!take_content(&reader, is_kept ? side->spool : -1, end, error))
            return false;
    }
    return false;
}

bool side_read(const struct side *side, const struct extent *file, struct buffer *content,
               struct error *error)
{
    if (file->offset == UNSENT)
        return fail(
            error,
            "the task took %s out of git, but kept it; a patch against the image cannot say that",
            file->path);
    if (file->size > SIDE_FILE_SIZE_MAX)
        return fail(
            error, "%s is over %s, too large for a patch; bring it back by an output with a `path`",
            file->path, size_text(SIDE_FILE_SIZE_MAX).text);
    uint8_t *bytes = buffer_reserve(content, file->size + 1);
    if (file->offset & SIDE_SPOOLED || !side->input_disk
            ? !read_exact_at(side->spool, bytes, file->size, file->offset & ~SIDE_SPOOLED)
            : !mosaic_read(side->input_disk, bytes, file->size, file->offset))
        return fail_errno(error, "cannot read %s", file->path);
    content->length = file->size;
    return true;
}
