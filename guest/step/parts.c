#include "step/parts.h"

#include <sys/param.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

static uint64_t left;

static ssize_t next_block(struct archive *tar, void *unused, const void **bytes)
{
    static char block[256 << 10];
    size_t size = MIN(left, sizeof block);
    *bytes = block;
    left -= size;
    return read_exact(STDIN_FILENO, block, size) ? (ssize_t)size : -1;
}

bool part_begin(void)
{
    const void *bytes;
    while (next_block(NULL, NULL, &bytes) > 0)
        ;
    return read_exact(STDIN_FILENO, &left, sizeof left);
}

bool part_read(struct buffer *content, struct error *error)
{
    if (!part_begin() || !read_exact(STDIN_FILENO, buffer_reserve(content, left), left))
        return fail(error, "the request is cut short");
    content->length += left;
    left = 0;
    return true;
}

json_t *part_read_json(struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    error_set(error, "the request is malformed");
    return part_read(&text, error) ? json_loads(buffer_text(&text), 0, NULL) : NULL;
}

bool part_write_to(int file, struct error *error)
{
    const void *bytes;
    ssize_t size = part_begin() ? 1 : -1;
    while (size > 0 && (size = next_block(NULL, NULL, &bytes)) > 0)
        if (!write_all(file, bytes, (size_t)size))
            return fail_errno(error, "cannot keep a download");
    return size == 0 || fail(error, "the request is cut short");
}

struct archive *part_as_tar(void)
{
    struct archive *tar = archive_read_new();
    archive_read_support_format_tar(tar);
    archive_read_open2(tar, NULL, NULL, next_block, NULL, NULL);
    return tar;
}

const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}
