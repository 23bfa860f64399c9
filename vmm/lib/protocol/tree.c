#include "lib/protocol/tree.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

bool tree_write_entry(int fd, const struct tree_entry *entry)
{
    AUTO_BUFFER struct buffer record = {0};
    buffer_put_u32(&record, 0);
    buffer_put_u32(&record, entry->mode);
    buffer_put_u32(&record, entry->unchanged);
    buffer_put_u64(&record, entry->size);
    buffer_put_u64(&record, (uint64_t)entry->modified);
    buffer_put_string(&record, entry->path);
    uint32_t length = htole32((uint32_t)(record.length - sizeof length));
    memcpy(buffer_bytes(&record), &length, sizeof length);
    return write_all(fd, buffer_bytes(&record), record.length);
}

bool tree_write_end(int fd)
{
    return write_all(fd, &(uint32_t){0}, sizeof(uint32_t));
}

static bool is_plain_path(const char *path)
{
    if (strlen(path) >= PATH_MAX)
        return false;
    for (int depth = 0; depth < TREE_DEPTH_MAX; depth++) {
        size_t length = strcspn(path, "/");
        if (length > NAME_MAX || (length <= 2 && strspn(path, ".") >= length))
            return false;
        if (!path[length])
            return true;
        path += length + 1;
    }
    return false;
}

static bool size_fits_kind(const struct tree_entry *entry)
{
    if (entry->unchanged || !(S_ISREG(entry->mode) || S_ISLNK(entry->mode)))
        return entry->size == 0;
    return S_ISREG(entry->mode) || (entry->size > 0 && entry->size < PATH_MAX);
}

bool tree_read_content(struct tree_reader *reader, void *bytes, size_t size, struct error *error)
{
    reader->cut_off = !read_exact(reader->fd, bytes, size);
    return !reader->cut_off || fail(error, "the copy was cut off");
}

bool tree_read_entry(struct tree_reader *reader, struct error *error)
{
    uint8_t record[PATH_MAX + 64];
    uint32_t length;
    if (!tree_read_content(reader, &length, sizeof length, error))
        return false;
    length = le32toh(length);
    reader->ended = length == 0;
    if (reader->ended)
        return true;
    if (++reader->count > TREE_ENTRIES_MAX)
        return fail(error, "it has more than %d entries; pack them into an archive in the guest",
                    TREE_ENTRIES_MAX);
    if (length > sizeof record)
        return fail(error, "the guest sent a malformed entry");
    if (!tree_read_content(reader, record, length, error))
        return false;

    struct tree_entry *entry = &reader->entry;
    struct cursor cursor = cursor_over(record, length);
    entry->mode = cursor_u32(&cursor);
    entry->unchanged = cursor_u32(&cursor);
    entry->size = cursor_u64(&cursor);
    entry->modified = (int64_t)cursor_u64(&cursor);
    const char *path = cursor_string(&cursor);
    if (!cursor_finished(&cursor) || !size_fits_kind(entry))
        return fail(error, "the guest sent a malformed entry");
    if (!is_plain_path(path))
        return fail(error, "the guest sent a path that is not allowed: %s", path);
    if (path_compare(entry->path, path) >= 0)
        return fail(error, "the guest sent a path twice or out of order: %s", path);
    snprintf(entry->path, sizeof entry->path, "%s", path);
    return true;
}
