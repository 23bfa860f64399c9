#include "lib/formats/erofs.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "EROFS is little-endian");

enum { SUPERBLOCK_AT = 1024, BLOCK_BITS = 12, INODE_SLOT = 32, EXTENDED_PLAIN_INODE = 1 };

struct superblock {
    uint32_t magic, checksum, compatible_features;
    uint8_t block_bits, extra_slots;
    uint16_t root;
    uint64_t inode_count, build_time;
    uint32_t build_nanoseconds, block_count, inodes_block, attributes_block;
    uint8_t uuid[16];
    uint8_t unused[64];
};

struct inode {
    uint16_t format, attribute_count, mode, reserved;
    uint64_t size;
    uint32_t first_block, number, uid, gid;
    uint64_t modified;
    uint32_t modified_nanoseconds, links;
    uint8_t unused[16];
};

struct __attribute__((packed)) folder_entry {
    uint64_t inode;
    uint16_t name_offset;
    uint8_t type, reserved;
};

_Static_assert(sizeof(struct superblock) == 128 && sizeof(struct inode) == 64, "as on disk");

struct name {
    const char *text;
    size_t node;
};

/* The first place in the table stays empty, since programs take inode 0 for no file. */
static uint64_t inode_of(size_t node)
{
    return (node + 1) * (sizeof(struct inode) / INODE_SLOT);
}

struct erofs_writer erofs_begin(int fd)
{
    struct erofs_writer writer = {.fd = fd, .next_block = 1};
    ARRAY_PUSH(writer.nodes, writer.count)->mode = S_IFDIR | 0755;
    return writer;
}

size_t erofs_add(struct erofs_writer *writer, size_t parent, const char *name, uint32_t mode,
                 struct timespec modified)
{
    size_t sibling = writer->nodes[parent].first_child;
    writer->nodes[parent].first_child = writer->count;
    *ARRAY_PUSH(writer->nodes, writer->count) = (struct erofs_node){.name = heap_string(name),
                                                                    .mode = mode,
                                                                    .modified = modified,
                                                                    .parent = parent,
                                                                    .next_sibling = sibling};
    return writer->count - 1;
}

bool erofs_allocate(struct erofs_writer *writer, size_t node, uint64_t size, uint64_t *offset)
{
    writer->nodes[node].size = size;
    writer->nodes[node].first_block = size ? (uint32_t)writer->next_block : 0;
    *offset = writer->next_block * EROFS_BLOCK;
    writer->next_block += howmany(size, EROFS_BLOCK);
    errno = EFBIG;
    return writer->next_block <= UINT32_MAX;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct name *)left)->text, ((const struct name *)right)->text);
}

/* A folder's block is its entries, then their names. Returns how many names went in. */
static size_t fill_block(const struct erofs_writer *writer, const struct name *names, size_t count,
                         struct buffer *blocks)
{
    size_t taken = 0;
    for (size_t used = 0; taken < count; taken++) {
        used += sizeof(struct folder_entry) + strlen(names[taken].text);
        if (used > EROFS_BLOCK)
            break;
    }
    size_t name_offset = taken * sizeof(struct folder_entry);
    for (size_t i = 0; i < taken; i++) {
        uint32_t mode = writer->nodes[names[i].node].mode;
        struct folder_entry entry = {.inode = inode_of(names[i].node),
                                     .name_offset = (uint16_t)name_offset,
                                     .type = S_ISDIR(mode)   ? 2
                                             : S_ISLNK(mode) ? 7
                                                             : 1};
        buffer_add(blocks, &entry, sizeof entry);
        name_offset += strlen(names[i].text);
    }
    for (size_t i = 0; i < taken; i++)
        buffer_add_text(blocks, names[i].text);
    if (taken < count) {
        memset(buffer_reserve(blocks, EROFS_BLOCK), 0, EROFS_BLOCK - name_offset);
        blocks->length += EROFS_BLOCK - name_offset;
    }
    return taken;
}

static bool write_folder(struct erofs_writer *writer, size_t folder)
{
    AUTO_FREE struct name *names = NULL;
    size_t count = 0;
    *ARRAY_PUSH(names, count) = (struct name){".", folder};
    *ARRAY_PUSH(names, count) = (struct name){"..", writer->nodes[folder].parent};
    for (size_t child = writer->nodes[folder].first_child; child;
         child = writer->nodes[child].next_sibling)
        *ARRAY_PUSH(names, count) = (struct name){writer->nodes[child].name, child};
    qsort(names, count, sizeof *names, compare_names);

    AUTO_BUFFER struct buffer blocks = {0};
    for (size_t done = 0; done < count;)
        done += fill_block(writer, names + done, count - done, &blocks);
    uint64_t offset;
    return erofs_allocate(writer, folder, blocks.length, &offset) &&
           write_all_at(writer->fd, buffer_bytes(&blocks), blocks.length, offset);
}

static bool write_inodes(struct erofs_writer *writer)
{
    size_t size = (writer->count + 1) * sizeof(struct inode);
    AUTO_FREE struct inode *table = heap_zeroed(size);
    struct inode *inodes = table + 1;
    for (size_t i = 0; i < writer->count; i++) {
        const struct erofs_node *node = &writer->nodes[i];
        inodes[i] = (struct inode){
            .format = EXTENDED_PLAIN_INODE,
            .mode = (uint16_t)node->mode,
            .size = node->size,
            .first_block = node->first_block,
            .number = (uint32_t)i + 1,
            .modified = (uint64_t)node->modified.tv_sec,
            .modified_nanoseconds = (uint32_t)node->modified.tv_nsec,
            .links = S_ISDIR(node->mode) ? 2 : 1,
        };
        if (i > 0 && S_ISDIR(node->mode))
            inodes[node->parent].links++;
    }
    uint64_t offset = writer->next_block * EROFS_BLOCK;
    writer->next_block += howmany(size, EROFS_BLOCK);
    errno = EFBIG;
    return writer->next_block <= UINT32_MAX && write_all_at(writer->fd, table, size, offset);
}

bool erofs_finish(struct erofs_writer *writer)
{
    for (size_t i = 0; i < writer->count; i++)
        if (S_ISDIR(writer->nodes[i].mode) && !write_folder(writer, i))
            return false;
    struct superblock superblock = {
        .magic = 0xe0f5e1e2,
        .block_bits = BLOCK_BITS,
        .root = (uint16_t)inode_of(0),
        .inode_count = writer->count,
        .inodes_block = (uint32_t)writer->next_block,
        .uuid = "cordon inputs", /* an overlay tells its lower file systems apart by this */
    };
    if (!write_inodes(writer))
        return false;
    superblock.block_count = (uint32_t)writer->next_block;
    return write_all_at(writer->fd, &superblock, sizeof superblock, SUPERBLOCK_AT) &&
           ftruncate(writer->fd, (off_t)(writer->next_block * EROFS_BLOCK)) == 0;
}

void erofs_free(struct erofs_writer *writer)
{
    for (size_t i = 0; i < writer->count; i++)
        free(writer->nodes[i].name);
    free(writer->nodes);
    *writer = (struct erofs_writer){.fd = -1};
}
