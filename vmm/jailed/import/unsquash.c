#include "jailed/import/unsquash.h"

#include <search.h>
#include <sqfs/compressor.h>
#include <sqfs/data_reader.h>
#include <sqfs/dir_reader.h>
#include <sqfs/error.h>
#include <sqfs/id_table.h>
#include <sqfs/inode.h>
#include <sqfs/io.h>
#include <sqfs/super.h>
#include <sqfs/xattr.h>
#include <sqfs/xattr_reader.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "jailed/import/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/mosaic.h"
#include "lib/protocol/import.h"

#define NO_ATTRIBUTES UINT32_MAX

/* Nothing of it is freed: the process ends with its one job. */
struct unsquasher {
    sqfs_data_reader_t *data;
    sqfs_xattr_reader_t *attributes;
    void *first_names; /* of tsearch(3): by inode, of the files that have several */
    const sqfs_inode_generic_t *file;
    size_t next_block;
    uint64_t left;
    sqfs_u8 *block;
    unsquash_visitor *visit;
    void *context;
    struct error *error;
};

struct first_name {
    uint32_t inode;
    char *path;
};

static struct mosaic stored;

bool unsquash_open(struct error *error)
{
    return mosaic_open(&stored, IMPORT_FD_BASE) ||
           fail_errno(error, "cannot read the stored image");
}

static int read_at(sqfs_file_t *file, sqfs_u64 offset, void *bytes, size_t size)
{
    supervisor_advance(size);
    return mosaic_read(&stored, bytes, size, offset) ? 0 : SQFS_ERROR_IO;
}

static bool check(const struct unsquasher *reader, int result)
{
    return result == 0 || fail(reader->error,
                               "the stored image is damaged (libsquashfs's error %d); import or "
                               "pull it again",
                               result);
}

ssize_t unsquash_read(struct unsquasher *reader, const void **bytes)
{
    size_t size = 0;
    sqfs_free(reader->block);
    reader->block = NULL;
    if (reader->left == 0)
        return 0;
    int result =
        reader->next_block < sqfs_inode_get_file_block_count(reader->file)
            ? sqfs_data_reader_get_block(reader->data, reader->file, reader->next_block++, &size,
                                         &reader->block)
            : sqfs_data_reader_get_fragment(reader->data, reader->file, &size, &reader->block);
    if (!check(reader, result ?: size > 0 && size <= reader->left ? 0 : SQFS_ERROR_CORRUPTED))
        return -1;
    *bytes = reader->block;
    reader->left -= size;
    return (ssize_t)size;
}

static bool read_attributes(struct unsquasher *reader, uint32_t index, struct buffer *attributes)
{
    sqfs_xattr_id_t set = {0};
    if (index != NO_ATTRIBUTES &&
        !check(reader, sqfs_xattr_reader_get_desc(reader->attributes, index, &set)
                           ?: sqfs_xattr_reader_seek_kv(reader->attributes, &set)))
        return false;
    for (uint32_t i = 0; i < set.count; i++) {
        AUTO_FREE sqfs_xattr_entry_t *key = NULL;
        AUTO_FREE sqfs_xattr_value_t *value = NULL;
        if (!check(reader, sqfs_xattr_reader_read_key(reader->attributes, &key)
                               ?: sqfs_xattr_reader_read_value(reader->attributes, key, &value)))
            return false;
        INVARIANT(value);
        attribute_encode(
            &(struct attribute){(const char *)key->key, cursor_over(value->value, value->size)},
            attributes);
    }
    return true;
}

static int by_inode(const void *left, const void *right)
{
    uint32_t first = ((const struct first_name *)left)->inode;
    uint32_t second = ((const struct first_name *)right)->inode;
    return (first > second) - (first < second);
}

/* "" the first time. */
static const char *earlier_name(struct unsquasher *reader, uint32_t inode, const char *path)
{
    struct first_name *name = heap_zeroed(sizeof *name);
    name->inode = inode;
    struct first_name **found = tsearch(name, &reader->first_names, by_inode);
    if (found && *found != name) {
        free(name);
        return (*found)->path;
    }
    name->path = heap_string(path);
    return "";
}

static bool visit_node(struct unsquasher *reader, const sqfs_tree_node_t *node, const char *path)
{
    const sqfs_inode_generic_t *inode = node->inode;
    AUTO_BUFFER struct buffer attributes = {0};
    uint32_t index = NO_ATTRIBUTES, mode = inode->base.mode;
    sqfs_inode_get_xattr_index(inode, &index);
    if (!read_attributes(reader, index, &attributes))
        return false;
    /* The plain and the extended form of each kind begin alike. */
    AUTO_FREE char *target = heap_format(
        "%.*s", S_ISLNK(mode) ? (int)inode->data.slink.target_size : 0, (const char *)inode->extra);
    dev_t device = S_ISCHR(mode) || S_ISBLK(mode) ? inode->data.dev.devno : 0;
    uint32_t names = S_ISDIR(mode) || inode->base.type == SQFS_INODE_FILE ? 1
                     : S_ISREG(mode) ? inode->data.file_ext.nlink
                                     : inode->data.ipc.nlink;
    struct layer_entry entry = {
        .path = path,
        .hard_link = names > 1 ? earlier_name(reader, inode->base.inode_number, path) : "",
        .target = target,
        .mode = mode,
        .uid = node->uid,
        .gid = node->gid,
        .major = major(device),
        .minor = minor(device),
        .time = inode->base.mod_time,
        .attributes = cursor_over(buffer_bytes(&attributes), attributes.length)};
    if (S_ISREG(mode) && !*entry.hard_link)
        sqfs_inode_get_file_size(inode, &entry.size);
    reader->file = inode;
    reader->next_block = 0;
    reader->left = entry.size;
    if (!reader->visit(reader, &entry, reader->context))
        return false;
    for (const sqfs_tree_node_t *child = node->children; child; child = child->next) {
        AUTO_FREE char *inner = path_join(node->parent ? path : "", (const char *)child->name);
        if (!visit_node(reader, child, inner))
            return false;
    }
    return true;
}

bool unsquash(unsquash_visitor *visit, void *context, struct error *error)
{
    static sqfs_file_t file = {.read_at = read_at};
    static sqfs_super_t super;
    struct unsquasher reader = {.visit = visit, .context = context, .error = error};
    sqfs_compressor_config_t config;
    sqfs_compressor_t *lz4 = NULL;
    sqfs_tree_node_t *root = NULL;
    if (!check(&reader, sqfs_super_read(&super, &file)
                            ?: sqfs_compressor_config_init(&config, super.compression_id,
                                                           super.block_size, SQFS_COMP_FLAG_UNCOMPRESS)
                            ?: sqfs_compressor_create(&config, &lz4)))
        return false;
    supervisor_step(super.bytes_used, "reading the stored image");
    sqfs_id_table_t *owners = sqfs_id_table_create(0);
    sqfs_dir_reader_t *folders = sqfs_dir_reader_create(&super, lz4, &file, 0);
    reader.data = sqfs_data_reader_create(&file, super.block_size, lz4, 0);
    reader.attributes = sqfs_xattr_reader_create(0);
    return check(&reader, owners && folders && reader.data && reader.attributes ? 0 : SQFS_ERROR_ALLOC) &&
           check(&reader, sqfs_id_table_read(owners, &file, &super, lz4)
                              ?: sqfs_xattr_reader_load(reader.attributes, &super, &file, lz4)
                              ?: sqfs_data_reader_load_fragment_table(reader.data, &super)
                              ?: sqfs_dir_reader_get_full_hierarchy(folders, owners, NULL, 0, &root)) &&
           visit_node(&reader, root, ".");
}
