#include "jailed/import/squash_data.h"

#include <errno.h>
#include <sqfs/error.h>
#include <sqfs/super.h>
#include <sys/param.h>

#include "jailed/import/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/import.h"

static int write_at(sqfs_file_t *file, sqfs_u64 offset, const void *bytes, size_t size)
{
    struct squash_data *data = (struct squash_data *)file;
    if (!write_all_at(IMPORT_FD_IMAGE, bytes, size, offset)) {
        data->write_failure = errno;
        return SQFS_ERROR_IO;
    }
    data->size = MAX(data->size, offset + size);
    return 0;
}

static sqfs_u64 get_size(const sqfs_file_t *file)
{
    return ((const struct squash_data *)file)->size;
}

/* libsquashfs would keep a block that LZ4 has made larger, and readers refuse such a table. */
static sqfs_s32 compress_if_smaller(sqfs_compressor_t *compressor, const sqfs_u8 *bytes,
                                    sqfs_u32 size, sqfs_u8 *packed, sqfs_u32 room)
{
    sqfs_compressor_t *lz4 = ((struct squash_compressor *)compressor)->lz4;
    return lz4->do_block(lz4, bytes, size, packed, MIN(room, size - 1));
}

bool squash_check(const struct squash_data *data, int result)
{
    if (result >= 0)
        return true;
    errno = data->write_failure;
    return errno ? store_cannot_write(data->error)
                 : fail(data->error, "libsquashfs cannot store the image (its error %d)", result);
}

bool squash_data_begin(struct squash_data *data, struct error *error)
{
    sqfs_compressor_config_t config;
    data->file = (sqfs_file_t){.write_at = write_at, .get_size = get_size};
    data->size = sizeof(sqfs_super_t);
    data->error = error;
    data->compressor.outer.do_block = compress_if_smaller;
    data->fragments = sqfs_frag_table_create(0);
    return squash_check(data, data->fragments ? 0 : SQFS_ERROR_ALLOC) &&
           squash_check(
               data, sqfs_compressor_config_init(&config, SQFS_COMP_LZ4, SQUASH_BLOCK_SIZE, 0)) &&
           squash_check(data, sqfs_compressor_create(&config, &data->compressor.lz4)) &&
           squash_check(data,
                        data->compressor.lz4->write_options(data->compressor.lz4, &data->file));
}

/* `stored` gets the block's size on the disk, as the format spells it. */
static bool write_block(struct squash_data *data, const uint8_t *bytes, uint32_t size,
                        uint32_t *stored)
{
    static uint8_t packed[SQUASH_BLOCK_SIZE];
    int packed_size = compress_if_smaller(&data->compressor.outer, bytes, size, packed, size);
    bool shrank = packed_size > 0;
    *stored = shrank ? (uint32_t)packed_size : size | NOT_COMPRESSED;
    return squash_check(
        data, write_at(&data->file, data->size, shrank ? packed : bytes, shrank ? *stored : size));
}

static bool copy_block(struct squash_data *data, const struct blocks *from, uint64_t *start,
                       uint32_t stored)
{
    const uint8_t *block = blocks_read(from, start, stored, data->error);
    return block && squash_check(data, write_at(&data->file, data->size, block,
                                                stored & ~(uint32_t)NOT_COMPRESSED));
}

static bool unpack_into_fragment(struct squash_data *data, uint32_t to, const struct blocks *from,
                                 uint64_t offset, uint64_t size)
{
    const uint8_t *fragment = blocks_unpack_fragment(from, data->error);
    return fragment && memcpy(data->fragment + to, fragment + offset, size);
}

static bool read_unread(struct squash_data *data)
{
    const struct blocks *unread = data->unread;
    data->unread = NULL;
    return !unread || unpack_into_fragment(data, 0, unread, 0, data->fragment_size);
}

/* A layer's fragment is copied only if all of its files are here, so none that was removed is. */
static bool write_fragment(struct squash_data *data, uint32_t *stored)
{
    if (!data->unread || data->unread->fragment_size != data->fragment_size)
        return read_unread(data) && write_block(data, data->fragment, data->fragment_size, stored);
    struct blocks whole = *data->unread;
    *stored = cursor_u32(&whole.sizes);
    return copy_block(data, &whole, &whole.start, *stored);
}

bool squash_data_finish(struct squash_data *data)
{
    uint64_t start = data->size;
    uint32_t stored, index;
    bool written =
        data->fragment_size == 0 ||
        (write_fragment(data, &stored) &&
         squash_check(data, sqfs_frag_table_append(data->fragments, start, stored, &index)));
    data->fragment_size = 0;
    data->unread = NULL;
    return written;
}

static bool continues_unread(const struct squash_data *data, const struct content *content)
{
    const struct blocks *unread = data->unread, *own = content->blocks;
    return own && content->offset == data->fragment_size &&
           (data->fragment_size == 0 ||
            (unread && unread->layer == own->layer && unread->start == own->start));
}

static bool add_fragment(struct squash_data *data, struct content *content,
                         sqfs_inode_file_ext_t *file)
{
    if (data->fragment_size + content->size > SQUASH_BLOCK_SIZE && !squash_data_finish(data))
        return false;
    file->fragment_idx = (uint32_t)sqfs_frag_table_get_size(data->fragments);
    file->fragment_offset = data->fragment_size;
    if (continues_unread(data, content))
        data->unread = content->blocks;
    else if (!read_unread(data) ||
             !(content->blocks ? unpack_into_fragment(data, file->fragment_offset, content->blocks,
                                                      content->offset, content->size)
                               : content_read(content, 0, data->fragment + file->fragment_offset,
                                              content->size, data->error)))
        return false;
    data->fragment_size += (uint32_t)content->size;
    supervisor_advance(content->size);
    return true;
}

static bool convert_block(struct squash_data *data, struct content *content, uint64_t offset,
                          uint32_t size, uint32_t *stored)
{
    static uint8_t block[SQUASH_BLOCK_SIZE];
    return content_read(content, offset, block, size, data->error) &&
           (is_all_zeros(block, size) || write_block(data, block, size, stored));
}

static bool add_blocks(struct squash_data *data, struct content *content,
                       sqfs_inode_generic_t *inode)
{
    struct blocks rest = content->blocks ? *content->blocks : (struct blocks){0};
    uint32_t *stored = inode->extra;
    inode->data.file_ext.blocks_start = data->size;
    for (uint64_t at = 0; at < content->size; at += SQUASH_BLOCK_SIZE, stored++) {
        uint32_t size = (uint32_t)MIN(SQUASH_BLOCK_SIZE, content->size - at);
        *stored = cursor_u32(&rest.sizes);
        if (!(rest.layer ? copy_block(data, &rest, &rest.start, *stored)
                         : convert_block(data, content, at, size, stored)))
            return false;
        inode->data.file_ext.sparse += *stored ? 0 : size;
        supervisor_advance(size);
    }
    /* With no blocks at all, tools would take the file for empty. */
    inode->data.file_ext.sparse -=
        content->size > 0 && inode->data.file_ext.sparse == content->size;
    return true;
}

sqfs_inode_generic_t *squash_data_add(struct squash_data *data, struct content *content)
{
    bool small = is_small_file(content->size);
    size_t list_size = small ? 0 : howmany(content->size, SQUASH_BLOCK_SIZE) * sizeof(uint32_t);
    sqfs_inode_generic_t *inode = heap_zeroed(sizeof *inode + list_size);
    inode->payload_bytes_available = inode->payload_bytes_used = (uint32_t)list_size;
    inode->data.file_ext =
        (sqfs_inode_file_ext_t){.file_size = content->size, .fragment_idx = UINT32_MAX};
    bool added = small ? add_fragment(data, content, &inode->data.file_ext)
                       : add_blocks(data, content, inode);
    content_close(content);
    if (added)
        return inode;
    free(inode);
    return NULL;
}
