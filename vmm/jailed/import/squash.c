#include "jailed/import/squash.h"

#include <linux/limits.h>
#include <sqfs/dir_writer.h>
#include <sqfs/error.h>
#include <sqfs/id_table.h>
#include <sqfs/meta_writer.h>
#include <sqfs/super.h>
#include <sqfs/xattr.h>
#include <sqfs/xattr_writer.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "jailed/import/squash_data.h"
#include "jailed/import/supervisor.h"

#define NO_ATTRIBUTES UINT32_MAX
#define CHECK(call) squash_check(&writer->data, call)

enum { DISK_BLOCK_SIZE = 4096, ATTRIBUTE_SETS_IN_A_BLOCK = 512 };

struct writer {
    struct squash_data data;
    sqfs_meta_writer_t *inodes, *listings;
    sqfs_dir_writer_t *folders;
    sqfs_id_table_t *owners;
    sqfs_xattr_writer_t *attributes;
    uint32_t node_count, attribute_sets;
    uint64_t bytes;
};

/* The guest's overlay would obey the first two. The third is a label of the host that made it. */
static const char *const dropped_attributes[] = {"trusted.overlay.", "user.overlay.",
                                                 "security.selinux"};

/* The guest's overlay would take a character device 0:0 for a whiteout. */
static struct names kept_names(const struct node *folder)
{
    struct names names = folder_names(folder);
    size_t kept = 0;
    for (size_t i = 0; i < names.count; i++)
        if (!S_ISCHR(names.items[i]->node->mode) || names.items[i]->node->device != 0)
            names.items[kept++] = names.items[i];
    return (struct names){names.items, kept};
}

static bool is_kept(const struct attribute *attribute)
{
    for (size_t i = 0; i < COUNT_OF(dropped_attributes); i++)
        if (strncmp(attribute->name, dropped_attributes[i], strlen(dropped_attributes[i])) == 0)
            return false;
    return sqfs_get_xattr_prefix_id(attribute->name) >= 0 &&
           strlen(attribute->name) <= XATTR_NAME_MAX && attribute->value.left <= XATTR_SIZE_MAX;
}

static void number_nodes(struct writer *writer, struct node *node)
{
    if (node->link_count++ > 0)
        return;
    node->number = ++writer->node_count;
    node->reference = UINT64_MAX;
    if (S_ISREG(node->mode))
        writer->bytes += node->content.size;
    if (!S_ISDIR(node->mode))
        return;
    struct names names = kept_names(node);
    node->link_count++;
    for (size_t i = 0; i < names.count; i++) {
        number_nodes(writer, names.items[i]->node);
        node->link_count += S_ISDIR(names.items[i]->node->mode);
    }
    free(names.items);
}

static bool add_attributes(struct writer *writer, struct cursor attributes, uint32_t *index)
{
    if (!CHECK(sqfs_xattr_writer_begin(writer->attributes, 0)))
        return false;
    for (struct attribute next; attribute_decode(&attributes, &next);)
        if (is_kept(&next) && !CHECK(sqfs_xattr_writer_add(writer->attributes, next.name,
                                                           next.value.bytes, next.value.left)))
            return false;
    if (!CHECK(sqfs_xattr_writer_end(writer->attributes, index)))
        return false;
    if (*index != NO_ATTRIBUTES)
        writer->attribute_sets = MAX(writer->attribute_sets, *index + 1);
    return true;
}

/* The format counts them in 16 bits. */
static bool add_owner(struct writer *writer, uint32_t id, uint16_t *index)
{
    return CHECK(sqfs_id_table_id_to_index(writer->owners, id, index)) &&
           (*index < UINT16_MAX ||
            fail(writer->data.error, "the image has more than %d owners and groups; use fewer",
                 UINT16_MAX));
}

static bool write_node(struct writer *writer, struct node *node);

static sqfs_inode_generic_t *write_folder(struct writer *writer, const struct node *folder)
{
    struct names names = kept_names(folder);
    /* Small files share blocks only within a folder, so that other images have the same blocks. */
    bool written = squash_data_finish(&writer->data);
    for (size_t i = 0; written && i < names.count; i++)
        written = write_node(writer, names.items[i]->node);
    written = written && squash_data_finish(&writer->data) &&
              CHECK(sqfs_dir_writer_begin(writer->folders, 0));
    for (size_t i = 0; written && i < names.count; i++) {
        const struct node *node = names.items[i]->node;
        written =
            CHECK(sqfs_dir_writer_add_entry(writer->folders, names.items[i]->text, node->number,
                                            node->reference, (uint16_t)node->mode));
    }
    free(names.items);
    if (!written || !CHECK(sqfs_dir_writer_end(writer->folders)))
        return NULL;
    /* Any index of attributes gets the extended form, which has an index of the names too. */
    uint32_t parent = folder->self ? folder->self->folder->number : writer->node_count + 1;
    sqfs_inode_generic_t *inode = sqfs_dir_writer_create_inode(writer->folders, 0, 0, parent);
    return CHECK(inode ? 0 : SQFS_ERROR_ALLOC) ? inode : NULL;
}

static sqfs_inode_generic_t *make_special(const struct node *node)
{
    size_t size = S_ISLNK(node->mode) ? strlen(node->target) : 0;
    sqfs_inode_generic_t *inode = heap_zeroed(sizeof *inode + size);
    if (size)
        memcpy(inode->extra, node->target, size);
    inode->payload_bytes_available = inode->payload_bytes_used = (uint32_t)size;
    return inode;
}

/* Always in the extended form, which alone has room for everything. */
static void complete_inode(sqfs_inode_generic_t *inode, const struct node *node,
                           uint32_t attributes)
{
    uint32_t links = node->link_count;
    inode->base.mode = (uint16_t)node->mode;
    inode->base.mod_time = node->time;
    inode->base.inode_number = node->number;
    switch (node->mode & S_IFMT) {
    case S_IFDIR:
        inode->data.dir_ext.nlink = links;
        inode->data.dir_ext.xattr_idx = attributes;
        break;
    case S_IFREG:
        inode->base.type = SQFS_INODE_EXT_FILE;
        inode->data.file_ext.nlink = links;
        inode->data.file_ext.xattr_idx = attributes;
        break;
    case S_IFLNK:
        inode->base.type = SQFS_INODE_EXT_SLINK;
        inode->data.slink_ext =
            (sqfs_inode_slink_ext_t){links, inode->payload_bytes_used, attributes};
        break;
    case S_IFCHR:
    case S_IFBLK:
        inode->base.type = S_ISCHR(node->mode) ? SQFS_INODE_EXT_CDEV : SQFS_INODE_EXT_BDEV;
        inode->data.dev_ext = (sqfs_inode_dev_ext_t){links, node->device, attributes};
        break;
    default:
        inode->base.type = S_ISFIFO(node->mode) ? SQFS_INODE_EXT_FIFO : SQFS_INODE_EXT_SOCKET;
        inode->data.ipc_ext = (sqfs_inode_ipc_ext_t){links, attributes};
    }
}

static bool write_node(struct writer *writer, struct node *node)
{
    if (node->reference != UINT64_MAX)
        return true;
    AUTO_FREE sqfs_inode_generic_t *inode = S_ISDIR(node->mode) ? write_folder(writer, node)
                                            : S_ISREG(node->mode)
                                                ? squash_data_add(&writer->data, &node->content)
                                                : make_special(node);
    uint32_t attributes, offset;
    if (!inode || !add_attributes(writer, node->attributes, &attributes) ||
        !add_owner(writer, node->uid, &inode->base.uid_idx) ||
        !add_owner(writer, node->gid, &inode->base.gid_idx))
        return false;
    complete_inode(inode, node, attributes);
    sqfs_meta_writer_get_position(writer->inodes, &node->reference, &offset);
    node->reference = node->reference << 16 | offset;
    return CHECK(sqfs_meta_writer_write_inode(writer->inodes, inode));
}

/* libsquashfs 1.2 writes past an array if the sets fill their last block exactly. */
static bool avoid_full_block_of_attributes(struct writer *writer)
{
    for (uint32_t index, i = 0;
         writer->attribute_sets > 0 && writer->attribute_sets % ATTRIBUTE_SETS_IN_A_BLOCK == 0;
         i++) {
        AUTO_BUFFER struct buffer set = {0};
        attribute_encode(&(struct attribute){"user.unused", cursor_over(&i, sizeof i)}, &set);
        if (!add_attributes(writer, cursor_over(buffer_bytes(&set), set.length), &index))
            return false;
    }
    return true;
}

static bool write_table(struct writer *writer, sqfs_meta_writer_t *table, uint64_t *start)
{
    *start = writer->data.size;
    return CHECK(sqfs_meta_writer_flush(table)) && CHECK(sqfs_meta_write_write_to_file(table));
}

static bool write_tables(struct writer *writer, const struct node *root)
{
    static const char zeros[DISK_BLOCK_SIZE];
    sqfs_file_t *file = &writer->data.file;
    sqfs_compressor_t *compressor = &writer->data.compressor.outer;
    sqfs_super_t super;
    if (!CHECK(sqfs_super_init(&super, SQUASH_BLOCK_SIZE, 0, SQFS_COMP_LZ4)) ||
        !write_table(writer, writer->inodes, &super.inode_table_start) ||
        !write_table(writer, writer->listings, &super.directory_table_start) ||
        !CHECK(sqfs_frag_table_write(writer->data.fragments, file, &super, compressor)) ||
        !CHECK(sqfs_id_table_write(writer->owners, file, &super, compressor)) ||
        !avoid_full_block_of_attributes(writer) ||
        !CHECK(sqfs_xattr_writer_flush(writer->attributes, file, &super, compressor)))
        return false;
    super.flags |= SQFS_FLAG_COMPRESSOR_OPTIONS;
    super.inode_count = writer->node_count;
    super.root_inode_ref = root->reference;
    super.bytes_used = writer->data.size;
    return CHECK(sqfs_super_write(&super, file)) &&
           CHECK(file->write_at(file, super.bytes_used, zeros, -super.bytes_used % sizeof zeros));
}

bool squash_write(struct tree *tree, struct error *error)
{
    AUTO_FREE struct writer *writer = heap_zeroed(sizeof *writer);
    struct squash_data *data = &writer->data;
    number_nodes(writer, &tree->root);
    supervisor_step(writer->bytes, "writing %u files", writer->node_count);
    if (!squash_data_begin(data, error))
        return false;
    writer->inodes = sqfs_meta_writer_create(&data->file, &data->compressor.outer,
                                             SQFS_META_WRITER_KEEP_IN_MEMORY);
    writer->listings = sqfs_meta_writer_create(&data->file, &data->compressor.outer,
                                               SQFS_META_WRITER_KEEP_IN_MEMORY);
    writer->folders = sqfs_dir_writer_create(writer->listings, 0);
    writer->owners = sqfs_id_table_create(0);
    writer->attributes = sqfs_xattr_writer_create(0);
    bool made = writer->inodes && writer->listings && writer->folders && writer->owners &&
                writer->attributes;
    return CHECK(made ? 0 : SQFS_ERROR_ALLOC) && write_node(writer, &tree->root) &&
           squash_data_finish(data) && write_tables(writer, &tree->root);
}
