#include "packing.h"

#include <archive.h>
#include <archive_entry.h>
#include <ctype.h>

#include "lib/base/digest.h"

enum { TIMES_MAX = 70000, CONTENT_MAX = 200000 };

static uint64_t number_of(const json_t *entry, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(entry, key));
}

uint32_t packed_mode(const json_t *entry)
{
    return (uint16_t)number_of(entry, "mode")
               ?: (*text_of(entry, "target") ? S_IFLNK : S_IFREG) | 0644;
}

static void fill_in(const char *text, const struct packed *before, struct buffer *to)
{
    for (; *text; text++) {
        const char *mark = text + (text[0] == '"' && text[1] == '#');
        size_t back = strchr("@^#", *mark) && isdigit(mark[1]) ? (size_t)(mark[1] - '0') : 0;
        if (back == 0 || back > before->count) {
            buffer_add(to, text, 1);
            continue;
        }
        const struct packed_file *file = &before->files[before->count - back];
        const struct buffer *bytes = *mark == '^' ? &file->unfiltered : &file->content;
        AUTO_FREE char *value =
            *mark == '#' ? heap_format("%zu", bytes->length)
                         : heap_string(digest_of(buffer_bytes(bytes), bytes->length).hex);
        buffer_add_text(to, value);
        text = mark + 1 + (mark > text && mark[2] == '"');
    }
}

static ssize_t take_output(struct archive *archive, void *to, const void *bytes, size_t size)
{
    buffer_add(to, bytes, size);
    return (ssize_t)size;
}

static void write_entry(struct archive *archive, const struct packed_file *file)
{
    const json_t *entry = file->entry, *value;
    const char *name;
    struct archive_entry *header = archive_entry_new();
    /* libarchive's pax writer, which Cordon does not use, reads before a path that has no name. */
    bool has_name = file->path[strspn(file->path, "/.")] || strstr(file->path, "..");
    archive_entry_set_pathname(header, has_name ? file->path : "./");
    archive_entry_set_mode(header, packed_mode(entry));
    archive_entry_set_uid(header, (int64_t)number_of(entry, "uid"));
    archive_entry_set_rdev(header, number_of(entry, "device"));
    archive_entry_set_size(header, (int64_t)file->content.length);
    if (*text_of(entry, "target"))
        archive_entry_set_symlink(header, text_of(entry, "target"));
    if (*text_of(entry, "hard_link"))
        archive_entry_set_hardlink(header, text_of(entry, "hard_link"));
    if (number_of(entry, "sparse") && file->content.length > 1)
        archive_entry_sparse_add_entry(header, 0, 1);
    json_object_foreach(json_object_get(entry, "attributes"), name, value)
    {
        archive_entry_xattr_add_entry(header, name, json_string_value(value) ?: "",
                                      json_string_length(value));
    }
    if (archive_write_header(archive, header) >= ARCHIVE_WARN)
        archive_write_data(archive, buffer_bytes(&file->content), file->content.length);
    archive_entry_free(header);
}

static void write_archive(const struct packed *packed, const char *filter, struct buffer *to)
{
    struct archive *archive = archive_write_new();
    archive_write_set_format_pax_restricted(archive);
    archive_write_set_bytes_per_block(archive, 0);
    if (strcmp(filter, "gzip") == 0)
        archive_write_add_filter_gzip(archive);
    else if (strcmp(filter, "zstd") == 0)
        archive_write_add_filter_zstd(archive);
    archive_write_set_options(archive, "!timestamp");
    archive_write_open(archive, to, NULL, take_output, NULL);
    for (size_t i = 0; i < packed->count; i++)
        write_entry(archive, &packed->files[i]);
    archive_write_free(archive);
}

void pack_content(const json_t *entry, const struct packed *before, struct packed_file *file)
{
    struct buffer *content = &file->content;
    if (json_object_get(entry, "entries")) {
        struct packed inner = {0};
        pack_entries(json_object_get(entry, "entries"), &inner);
        write_archive(&inner, "", &file->unfiltered);
        write_archive(&inner, text_of(entry, "filter"), content);
        packed_free(&inner);
    }
    AUTO_FREE char *document = json_dumps(json_object_get(entry, "json"), JSON_COMPACT);
    fill_in(document ?: "", before, content);
    const char *text = text_of(entry, "text");
    for (uint64_t i = number_of(entry, "times") % TIMES_MAX ?: *text != 0;
         i > 0 && content->length < CONTENT_MAX; i--)
        buffer_add(content, text, strlen(text) ?: 1);
    if (content->length > 0 && number_of(entry, "flip"))
        buffer_bytes(content)[number_of(entry, "flip") % content->length] ^= 1;
    content->length -= MIN(number_of(entry, "cut"), content->length);
}

void pack_entries(const json_t *entries, struct packed *packed)
{
    while (packed->count < MIN(json_array_size(entries), PACKED_MAX)) {
        struct packed_file file = {.entry = json_array_get(entries, packed->count)};
        pack_content(file.entry, packed, &file);
        /* In its own path, @1 is the entry itself. */
        struct packed_file *kept = &packed->files[packed->count++];
        struct buffer path = {0};
        *kept = file;
        fill_in(text_of(file.entry, "path"), packed, &path);
        kept->path = buffer_text(&path);
    }
}

void packed_free(struct packed *packed)
{
    for (size_t i = 0; i < packed->count; i++) {
        free(packed->files[i].path);
        buffer_free(&packed->files[i].content);
        buffer_free(&packed->files[i].unfiltered);
    }
}
