/* The importer, from an archive or a folder to a SquashFS file, which is then read back. An input
 * that is JSON describes its source, as packing.h says; any other is an archive as it is. */
#include <signal.h>
#include <sqfs/compressor.h>
#include <sqfs/dir_reader.h>
#include <sqfs/id_table.h>
#include <sqfs/inode.h>
#include <sqfs/io.h>
#include <sqfs/super.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jailed/import/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/import.h"
#include "lib/protocol/import_entry.h"
#include "packing.h"
#include "program.h"

/* A few bytes can stand for a great many, which would only be slow. */
enum { FILE_SIZE_MAX = 1 << 28 };

static struct packed folder;

/* The importer leaves its memory to the end of its process. */
const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void)
{
    return "detect_leaks=0";
}

void supervisor_step(uint64_t total, const char *format, ...)
{
}

void supervisor_advance(uint64_t bytes)
{
}

int supervisor_borrow(const char *path)
{
    for (size_t i = folder.count; i-- > 0;)
        if (strcmp(folder.files[i].path, path) == 0)
            return memory_file_of(&folder.files[i].content);
    property_broken("only a listed file is borrowed", __LINE__);
}

/* No input is so large. */
void supervisor_convert(const struct large_layer *layer, const char *path)
{
}

const struct mosaic *supervisor_take_layer(void)
{
    abort();
}

static void list_folder_for(const json_t *entries, struct buffer *listing)
{
    pack_entries(entries, &folder);
    for (const struct packed_file *file = folder.files; file < folder.files + folder.count; file++)
        entry_encode(
            &(struct layer_entry){.path = file->path,
                                  .hard_link = text_of(file->entry, "hard_link"),
                                  .target = text_of(file->entry, "target"),
                                  .mode = *text_of(file->entry, "target") ? S_IFLNK : S_IFREG,
                                  .size = file->content.length},
            listing);
}

static void judge_node(const sqfs_tree_node_t *parent)
{
    const char *previous = "";
    for (const sqfs_tree_node_t *node = parent->children; node; node = node->next) {
        const char *name = (const char *)node->name;
        PROPERTY(strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !strchr(name, '/') &&
                     strcmp(previous, name) < 0,
                 "a folder's names are plain, in order, and there once");
        PROPERTY(!S_ISCHR(node->inode->base.mode) || node->inode->data.dev_ext.devno != 0,
                 "nothing in an image is a whiteout to the guest");
        previous = name;
        judge_node(node);
    }
}

static void judge_image(void)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", IMPORT_FD_IMAGE);
    sqfs_file_t *file = sqfs_open_file(path, SQFS_FILE_OPEN_READ_ONLY);
    sqfs_id_table_t *owners = sqfs_id_table_create(0);
    sqfs_super_t super;
    sqfs_compressor_config_t config;
    sqfs_compressor_t *compressor;
    sqfs_dir_reader_t *reader;
    sqfs_tree_node_t *root;
    PROPERTY(sqfs_super_read(&super, file) == 0 &&
                 sqfs_compressor_config_init(&config, super.compression_id, super.block_size,
                                             SQFS_COMP_FLAG_UNCOMPRESS) == 0 &&
                 sqfs_compressor_create(&config, &compressor) == 0 &&
                 sqfs_id_table_read(owners, file, &super, compressor) == 0 &&
                 (reader = sqfs_dir_reader_create(&super, compressor, file, 0)) &&
                 sqfs_dir_reader_get_full_hierarchy(reader, owners, NULL, 0, &root) == 0,
             "an image that is imported can be read");
    MILESTONE("an image is imported");
    judge_node(root);
    sqfs_dir_tree_destroy(root);
    void *const objects[] = {reader, compressor, owners, file};
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        sqfs_destroy(objects[i]);
}

void fuzz_prepare(void)
{
    closefrom(IMPORT_FD_SOURCE - 1);
    for (int fd = IMPORT_FD_SOURCE - 1; fd <= IMPORT_FD_SETTINGS; fd++)
        INVARIANT(file_holding(cursor_over("", 0)) == fd);
    signal(SIGXFSZ, SIG_IGN);
    program_start();
}

void fuzz_one(struct cursor input)
{
    json_auto_t *source = json_loadb((const char *)input.bytes, input.left, 0, NULL);
    struct import_job job = {.is_folder = json_is_true(json_object_get(source, "is_folder"))};
    struct packed_file file = {0};
    folder.count = 0;
    if (job.is_folder)
        list_folder_for(json_object_get(source, "entries"), &file.content);
    else if (source)
        pack_content(source, &folder, &file);
    else
        buffer_add(&file.content, input.bytes, input.left);
    job.source_size = file.content.length;
    snprintf(job.ref, sizeof job.ref, "%s", text_of(source, "ref"));
    for (int fd = IMPORT_FD_SOURCE; fd <= IMPORT_FD_SETTINGS; fd++)
        INVARIANT(ftruncate(fd, 0) == 0);
    INVARIANT(write_all_at(IMPORT_FD_SOURCE, buffer_bytes(&file.content), job.source_size, 0));

    struct error error = {""};
    int first_free = dup(STDERR_FILENO);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){FILE_SIZE_MAX, RLIM_INFINITY});
    if (program_convert(&job, &error))
        judge_image();
    else
        PROPERTY(*error.message, "a refusal says why");
    closefrom(first_free);
    buffer_free(&file.content);
    buffer_free(&file.unfiltered);
    packed_free(&folder);
}
