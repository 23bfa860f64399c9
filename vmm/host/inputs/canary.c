#include "host/inputs/canary.h"

#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/request.h"

static void write_content(const struct string_list *lines, struct buffer *content)
{
    for (size_t i = 0; i < lines->count; i++) {
        buffer_add_text(content, lines->items[i]);
        buffer_add_text(content, "\n");
    }
    if (lines->count > 0)
        return;
    uint8_t noise[32];
    char hex[2 * sizeof noise + 1];
    INVARIANT(getrandom(noise, sizeof noise, 0) == sizeof noise);
    text_hex(hex, noise, sizeof noise);
    buffer_add_text(content, hex);
    buffer_add_text(content, "\n");
}

static bool put_content(int file, const struct buffer *content, struct packed_input *packed)
{
    packed->digest = digest_of(buffer_bytes(content), content->length);
    return write_all_at(file, buffer_bytes(content), content->length, packed->map.extents->offset);
}

bool canary_pack(struct erofs_writer *disk, uint32_t index, const struct string_list *lines,
                 struct packed_input *packed)
{
    AUTO_BUFFER struct buffer content = {0};
    write_content(lines, &content);
    AUTO_FREE char *layer_name = heap_format("%u", index);
    AUTO_FREE char *entry_name = heap_format(INPUT_ENTRY_PREFIX "%u", index);
    size_t layer = erofs_add(disk, 0, layer_name, S_IFDIR | 0755, (struct timespec){0});
    size_t node =
        erofs_add(disk, layer, entry_name, S_IFREG | 0644, timespec_of(clock_read(CLOCK_REALTIME)));
    struct extent *extent = ARRAY_PUSH(packed->map.extents, packed->map.count);
    *extent = (struct extent){.path = heap_string(path_name(packed->path)),
                              .mode = S_IFREG | 0644,
                              .size = content.length};
    packed->bytes = content.length;
    return erofs_allocate(disk, node, extent->size, &extent->offset) &&
           put_content(disk->fd, &content, packed);
}

bool canary_renew(int file, const struct string_list *lines, struct packed_input *packed)
{
    AUTO_BUFFER struct buffer content = {0};
    write_content(lines, &content);
    return put_content(file, &content, packed);
}
