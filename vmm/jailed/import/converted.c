#include "jailed/import/converted.h"

#include <sqfs/block.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "jailed/import/layer.h"
#include "jailed/import/squash_data.h"
#include "jailed/import/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"

/* As with a tree, nothing of these is freed. */
struct item {
    char *path; /* clean */
    bool is_folder, has_content;
    size_t end; /* of its entry, among the encoded ones */
    struct content content;
    sqfs_inode_generic_t *inode;
};

struct draft {
    struct tree tally;
    struct buffer entries;
    struct item *items;
    size_t count;
    struct squash_data data;
    uint32_t *fragment_sizes;
    size_t fragment_count;
};

static bool take_entry(void *context, const struct layer_entry *entry, struct content **place,
                       struct error *error)
{
    struct draft *draft = context;
    AUTO_FREE char *names = heap_format("%s%s", entry->path, entry->hard_link);
    if (!tree_count(&draft->tally, entry, names, error))
        return false;
    entry_encode(entry, &draft->entries);
    struct item *item = ARRAY_PUSH(draft->items, draft->count);
    *item = (struct item){path_clean(entry->path), S_ISDIR(entry->mode), entry_has_content(entry),
                          .end = draft->entries.length};
    *place = item->has_content ? &item->content : NULL;
    return true;
}

static int by_path(const void *left, const void *right)
{
    const struct item *one = *(struct item *const *)left, *other = *(struct item *const *)right;
    return path_compare(one->path, other->path) ?: (one > other) - (one < other);
}

static bool are_neighbours(const char *one, const char *other)
{
    size_t length = (size_t)(path_name(one) - one);
    return length == (size_t)(path_name(other) - other) && memcmp(one, other, length) == 0;
}

static bool write_content(struct draft *draft, struct item *item)
{
    if (!(item->inode = squash_data_add(&draft->data, &item->content)))
        return false;
    if (!is_small_file(item->content.size))
        return true;
    if (item->inode->data.file_ext.fragment_idx == draft->fragment_count)
        *ARRAY_PUSH(draft->fragment_sizes, draft->fragment_count) = 0;
    draft->fragment_sizes[draft->fragment_count - 1] = draft->data.fragment_size;
    return true;
}

/* Fragments end where squash.c ends them. */
static bool write_data(struct draft *draft, struct error *error)
{
    AUTO_FREE struct item **sorted = heap_zeroed((draft->count + 1) * sizeof(struct item *));
    for (size_t i = 0; i < draft->count; i++)
        sorted[i] = &draft->items[i];
    qsort(sorted, draft->count, sizeof(struct item *), by_path);
    bool going = squash_data_begin(&draft->data, error);
    for (size_t i = 0; going && i < draft->count; i++) {
        if (sorted[i]->is_folder ||
            (i > 0 && !are_neighbours(sorted[i - 1]->path, sorted[i]->path)))
            going = squash_data_finish(&draft->data);
        going = going && (!sorted[i]->has_content || write_content(draft, sorted[i]));
    }
    return going && squash_data_finish(&draft->data);
}

static void put_place(const struct draft *draft, const sqfs_inode_generic_t *inode,
                      struct buffer *to)
{
    const sqfs_inode_file_ext_t *file = &inode->data.file_ext;
    sqfs_fragment_t fragment;
    if (is_small_file(file->file_size)) {
        INVARIANT(sqfs_frag_table_lookup(draft->data.fragments, file->fragment_idx, &fragment) ==
                  0);
        buffer_put_u64(to, fragment.start_offset);
        buffer_put_u32(to, fragment.size);
        buffer_put_u32(to, file->fragment_offset);
        buffer_put_u32(to, draft->fragment_sizes[file->fragment_idx]);
        return;
    }
    buffer_put_u64(to, file->blocks_start);
    for (size_t i = 0; i < howmany(file->file_size, SQUASH_BLOCK_SIZE); i++)
        buffer_put_u32(to, inode->extra[i]);
}

bool converted_write(const struct import_job *job, struct error *error)
{
    struct draft *draft = heap_zeroed(sizeof *draft);
    struct content source = {.fd = IMPORT_FD_SOURCE, .size = job->source_size};
    struct digest digest;
    INVARIANT(digest_parse(job->ref, &digest));
    supervisor_step(source.size, "reading");
    if (!layer_read(&source, &digest, take_entry, draft, error))
        return false;
    supervisor_step(draft->tally.bytes, "compressing");
    if (!write_data(draft, error))
        return false;

    AUTO_BUFFER struct buffer listing = {0};
    buffer_put_string(&listing, digest.hex);
    for (size_t i = 0, start = 0; i < draft->count; start = draft->items[i++].end) {
        buffer_add(&listing, buffer_bytes(&draft->entries) + start, draft->items[i].end - start);
        if (draft->items[i].has_content)
            put_place(draft, draft->items[i].inode, &listing);
    }
    buffer_put_u64(&listing, draft->data.size);
    return write_all_at(IMPORT_FD_IMAGE, buffer_bytes(&listing), listing.length,
                        draft->data.size) ||
           store_cannot_write(error);
}

static bool read_place(struct cursor *from, const struct mosaic *layer, uint64_t size,
                       struct content *content)
{
    struct blocks *blocks = heap_zeroed(sizeof *blocks);
    *content = (struct content){.fd = -1, .size = size, .blocks = blocks};
    blocks->layer = layer;
    blocks->start = cursor_u64(from);
    blocks->sizes = cursor_part(from, howmany(size, SQUASH_BLOCK_SIZE) * sizeof(uint32_t));
    if (!is_small_file(size))
        return !from->failed;
    content->offset = cursor_u32(from);
    blocks->fragment_size = cursor_u32(from);
    return !from->failed && blocks->fragment_size <= SQUASH_BLOCK_SIZE &&
           content->offset + size <= blocks->fragment_size;
}

static struct cursor read_listing(const struct mosaic *layer)
{
    uint8_t last[sizeof(uint64_t)] = {0};
    uint64_t end = layer->size - MIN(layer->size, sizeof last);
    struct cursor offset =
        cursor_over(last, mosaic_read(layer, last, sizeof last, end) ? sizeof last : 0);
    uint64_t start = cursor_u64(&offset);
    size_t size = offset.failed || start > end ? 0 : end - start;
    void *bytes = heap_zeroed(size + 1);
    return cursor_over(bytes, mosaic_read(layer, bytes, size, start) ? size : 0);
}

bool converted_add(struct tree *tree, const struct mosaic *layer, const struct digest *unpacked,
                   struct error *error)
{
    struct cursor listing = read_listing(layer);
    struct digest digest;
    if (!digest_parse(cursor_string(&listing), &digest))
        return converted_layer_is_damaged(error);
    if (!digest_check(&digest, unpacked, error))
        return false;
    for (tree->layer++; listing.left > 0;) {
        struct layer_entry entry;
        struct content *place;
        if (!entry_decode(&listing, &entry))
            return converted_layer_is_damaged(error);
        if (!layer_take_entry(tree, &entry, &place, error))
            return fail_within(error, "%.200s", entry.path);
        if (place && !read_place(&listing, layer, entry.size, place))
            return converted_layer_is_damaged(error);
    }
    return true;
}
