#include "jailed/keys/content.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#include "lib/base/path.h"
#include "lib/keys/search.h"

enum { LEAST_COST = 512 }; /* of an entry, so that there is an end to empty ones */

struct descent {
    const struct hunt *hunt;
    size_t unnamed;
    uint64_t budget; /* how much more may be unpacked */
    size_t held;
    bool is_cut_short;
};

/* One file on its way through the search, which keeps it if it turns out to hold more. */
struct file {
    struct descent *descent;
    struct key_search search;
    size_t filled;
    bool is_at_hand; /* as a whole, so that it needs no keeping */
    struct buffer kept;
};

static void open_holder(struct descent *descent, const struct key_search *search,
                        struct cursor bytes, int depth);

static void note(const struct descent *descent, struct key_hit hit)
{
    hit.path += MIN(descent->unnamed + 1, strlen(hit.path));
    hit.commit = descent->hunt->commit;
    if (hit.what)
        key_hit_encode(&hit, descent->hunt->hits);
}

static bool spend(struct descent *descent, uint64_t size)
{
    descent->is_cut_short |= size > descent->budget;
    descent->budget -= MIN(size, descent->budget);
    return !descent->is_cut_short;
}

static struct file file_begin(struct descent *descent, const char *path)
{
    return (struct file){descent, {.path = path, .secrets = descent->hunt->secrets}, .filled = 0};
}

static void take_block(struct file *file, bool is_last)
{
    struct descent *descent = file->descent;
    key_search_take(&file->search, file->filled, is_last);
    if (file->search.holds && !file->is_at_hand &&
        !(descent->is_cut_short |= file->filled > HELD_MAX - descent->held)) {
        buffer_add(&file->kept, key_search_block(), file->filled);
        descent->held += file->filled;
    }
    file->filled = 0;
}

static void file_add(struct file *file, const uint8_t *bytes, size_t size)
{
    for (size_t step; size > 0; size -= step, bytes += step) {
        if (file->filled == KEY_SEARCH_BLOCK)
            take_block(file, false);
        step = MIN(size, KEY_SEARCH_BLOCK - file->filled);
        memcpy(key_search_block() + file->filled, bytes, step);
        file->filled += step;
    }
}

static void file_end(struct file *file, int depth)
{
    take_block(file, true);
    note(file->descent, key_hit_of(&file->search, file->search.path));
    if (file->kept.length > 0)
        open_holder(file->descent, &file->search,
                    cursor_over(buffer_bytes(&file->kept), file->kept.length), depth);
    file->descent->held -= file->kept.length;
    buffer_free(&file->kept);
}

/* Git's objects, where there is no folder of them for libgit2 to open, are so many zlib streams
 * with a few bytes between. They have no names, and of a delta only the new parts are seen. */
static void open_streams(struct descent *descent, const char *path, struct cursor bytes, int depth)
{
    uint8_t piece[16384];
    z_stream stream = {0};
    AUTO_FREE char *nameless = heap_format("%s/", path);
    INVARIANT(inflateInit(&stream) == Z_OK);
    const uint8_t *next = bytes.bytes, *end = next + bytes.left;
    while (!descent->is_cut_short && (next = memchr(next, 0x78, (size_t)(end - next)))) {
        struct file file = file_begin(descent, nameless);
        int status = inflateReset(&stream);
        stream.next_in = (uint8_t *)next;
        stream.avail_in = (uInt)MIN((size_t)(end - next), UINT32_MAX);
        while (status == Z_OK) {
            stream.next_out = piece;
            stream.avail_out = sizeof piece;
            status = inflate(&stream, Z_NO_FLUSH);
            file_add(&file, piece, sizeof piece - stream.avail_out);
            status = spend(descent, sizeof piece - stream.avail_out) ? status : Z_DATA_ERROR;
        }
        spend(descent, stream.total_in);
        file_end(&file, depth);
        next += status == Z_STREAM_END ? stream.total_in : 1;
    }
    inflateEnd(&stream);
}

static struct archive *start_reading(struct cursor bytes)
{
    static int (*const kinds[])(struct archive *) = {
        archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
        archive_read_support_filter_xz,   archive_read_support_filter_zstd,
        archive_read_support_filter_lz4,  archive_read_support_format_tar,
        archive_read_support_format_zip,  archive_read_support_format_7zip,
        archive_read_support_format_rar,  archive_read_support_format_rar5,
        archive_read_support_format_cpio, archive_read_support_format_ar,
        archive_read_support_format_raw};
    struct archive *archive = archive_read_new();
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        kinds[i](archive);
    archive_read_open_memory(archive, bytes.bytes, bytes.left);
    return archive;
}

/* A lone compressed file has its own name, less the last ending. */
static char *path_of_entry(const char *path, struct archive *archive, struct archive_entry *entry)
{
    const char *name = path_name(path), *dot = strrchr(name, '.');
    if (archive_format(archive) == ARCHIVE_FORMAT_RAW)
        return heap_format("%s/%.*s", path, (int)(dot > name ? (size_t)(dot - name) : strlen(name)),
                           name);
    AUTO_FREE char *given = heap_format("/%.4096s", archive_entry_pathname(entry) ?: "");
    AUTO_FREE char *clean = path_clean(given);
    return heap_format("%s%s", path, clean);
}

/* What is damaged or encrypted is searched as far as it can be read, which is all that a task's own
 * tools would show. */
static void open_archive(struct descent *descent, const char *path, struct cursor bytes, int depth)
{
    struct archive *archive = start_reading(bytes);
    struct archive_entry *entry;
    for (int status; spend(descent, LEAST_COST) &&
                     (status = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF &&
                     status != ARCHIVE_FATAL;) {
        bool is_itself = archive_format(archive) == ARCHIVE_FORMAT_RAW &&
                         archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE;
        if (is_itself || status == ARCHIVE_FAILED || status == ARCHIVE_RETRY)
            continue;
        AUTO_FREE char *inner = path_of_entry(path, archive, entry);
        struct file file = file_begin(descent, inner);
        const void *piece;
        size_t size;
        la_int64_t offset;
        while (archive_read_data_block(archive, &piece, &size, &offset) == ARCHIVE_OK &&
               spend(descent, size + 1))
            file_add(&file, piece, size);
        file_end(&file, depth);
    }
    archive_read_free(archive);
}

static void open_holder(struct descent *descent, const struct key_search *search,
                        struct cursor bytes, int depth)
{
    if ((descent->is_cut_short |= depth == NESTING_MAX))
        return;
    bool is_bundle = *bytes.bytes == '#';
    (search->holds == HOLDS_ARCHIVE && !is_bundle ? open_archive : open_streams)(
        descent, search->path, bytes, depth + 1);
}

void content_search(const struct hunt *hunt, const char *path, size_t unnamed, struct cursor bytes)
{
    struct descent descent = {
        hunt, unnamed, .budget = UNPACKED_FOR_ANY + UNPACKED_FOR_EACH_BYTE * (uint64_t)bytes.left};
    struct file file = file_begin(&descent, path);
    file.is_at_hand = true;
    file_add(&file, bytes.bytes, bytes.left);
    take_block(&file, true);
    /* A file of the input has had its own bytes searched already. */
    if (unnamed == 0)
        note(&descent, key_hit_of(&file.search, path));
    if (file.search.holds)
        open_holder(&descent, &file.search, bytes, 0);
    if (descent.is_cut_short)
        note(&descent, (struct key_hit){path, "", TOO_LARGE, false});
}
