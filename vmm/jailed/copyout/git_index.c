#include "jailed/copyout/git_index.h"

#include <endian.h>
#include <limits.h>
#include <string.h>

#include "lib/base/buffer.h"

enum { STATUS_SIZE = 40, HAS_MORE_FLAGS = 0x4000, NAME_LENGTH = 0xfff, NAMES_SIZE_MAX = 512 << 20 };

static uint32_t take_number(struct cursor *bytes, size_t size)
{
    uint32_t number = 0;
    cursor_copy(bytes, (uint8_t *)&number + sizeof number - size, size);
    return be32toh(number);
}

/* Version 4 says how much to take off the end of the last name, before what it adds. */
static size_t take_dropped_length(struct cursor *bytes)
{
    uint32_t byte = take_number(bytes, 1);
    size_t length = byte & 0x7f;
    while (byte & 0x80 && length < PATH_MAX) {
        byte = take_number(bytes, 1);
        length = (length + 1) << 7 | (byte & 0x7f);
    }
    return length;
}

static bool take_entry(struct cursor *bytes, uint32_t version, struct buffer *name, uint8_t *id)
{
    size_t before = bytes->left;
    cursor_part(bytes, STATUS_SIZE);
    cursor_copy(bytes, id, GIT_ID_SIZE);
    uint32_t flags = take_number(bytes, 2);
    cursor_part(bytes, flags & HAS_MORE_FLAGS ? 2 : 0);
    size_t dropped = version == 4 ? take_dropped_length(bytes) : name->length;
    if (bytes->failed || dropped > name->length)
        return false;
    name->length -= dropped;
    struct cursor rest = cursor_part(bytes, strnlen((const char *)bytes->bytes, bytes->left));
    buffer_add(name, rest.bytes, rest.left);
    cursor_part(bytes, version == 4 ? 1 : 8 - (before - bytes->left) % 8);
    return !bytes->failed && name->length == (flags & NAME_LENGTH);
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct tracked *)left)->path, ((const struct tracked *)right)->path);
}

bool git_index_take(struct git_index *index, struct cursor bytes)
{
    AUTO_BUFFER struct buffer name = {0};
    char signature[4] = "";
    cursor_copy(&bytes, signature, sizeof signature);
    uint32_t version = take_number(&bytes, 4), count = take_number(&bytes, 4);
    bool is_sound =
        memcmp(signature, "DIRC", sizeof signature) == 0 && version >= 2 && version <= 4;
    for (size_t total = 0; is_sound && count-- > 0; total += name.length) {
        struct tracked *file = ARRAY_PUSH(index->files, index->count);
        is_sound = total < NAMES_SIZE_MAX && take_entry(&bytes, version, &name, file->id);
        file->path = heap_string(buffer_text(&name));
    }
    if (index->count > 0)
        qsort(index->files, index->count, sizeof *index->files, by_path);
    return is_sound;
}

const struct tracked *git_index_lookup(const struct git_index *index, const char *path)
{
    return index->count ? bsearch(&(struct tracked){.path = (char *)path}, index->files,
                                  index->count, sizeof *index->files, by_path)
                        : NULL;
}

void git_index_drop(struct git_index *index)
{
    for (size_t i = 0; i < index->count; i++)
        free(index->files[i].path);
    free(index->files);
}
