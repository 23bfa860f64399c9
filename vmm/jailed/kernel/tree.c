#include "jailed/kernel/tree.h"

#include <string.h>
#include <sys/stat.h>

#include "jailed/kernel/index.h"
#include "jailed/kernel/packing.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"
#include "lib/formats/erofs.h"
#include "lib/protocol/kernel.h"
#include "lib/protocol/modules.h"

struct writer {
    struct erofs_writer disk;
    const struct tree_source *source;
    const char *release;
    char *top; /* the tree's own folder, as the start of a path */
    struct catalog *catalog;
    struct error *error;
};

static void writer_free(struct writer *writer)
{
    erofs_free(&writer->disk);
    free(writer->top);
}

static bool cannot_write(struct error *error)
{
    error_set_errno(error, "cannot write its modules in the cache");
    return fail_remedy(error, "free some space there");
}

static char *find_top(const struct string_list *paths, const char *release)
{
    AUTO_FREE char *folder = heap_format("/%s/", release);
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *path = heap_format("/%s", paths->items[i]);
        const char *found = strstr(path, folder);
        if (found)
            return heap_format("%.*s", (int)(found - path + (ptrdiff_t)strlen(folder) - 1),
                               path + 1);
    }
    return heap_string("");
}

/* "" for a file that is not in the tree. */
static const char *inner_path(const struct writer *writer, uint32_t file)
{
    const char *path = writer->source->paths->items[file];
    return strncmp(path, writer->top, strlen(writer->top)) == 0 ? path + strlen(writer->top) : "";
}

/* Of two with one name, that in updates/ comes first, as for depmod. */
static int compare_modules(const void *one, const void *other)
{
    const struct module *left = one, *right = other;
    static const char updates[] = "updates/";
    return strcmp(left->name, right->name)
               ?: (strncmp(left->path, updates, strlen(updates)) != 0) -
                          (strncmp(right->path, updates, strlen(updates)) != 0)
                      ?: (int)left->file - (int)right->file;
}

static bool list_modules(struct writer *writer)
{
    struct catalog *catalog = writer->catalog;
    for (uint32_t file = 0; file < writer->source->paths->count; file++) {
        const char *path = inner_path(writer, file);
        char *name = module_name_of(path);
        if (!name)
            continue;
        const char *ending = strstr(strrchr(path, '/') ?: path, ".ko");
        *ARRAY_PUSH(catalog->modules, catalog->count) = (struct module){
            .name = name, .path = heap_format("%.*s.ko", (int)(ending - path), path), .file = file};
        if (!module_word_is_plain(path) || strchr(path, ':'))
            return fail(writer->error, "modprobe cannot take the path %s; rename it", path);
    }
    if (catalog->count == 0)
        return fail(writer->error, "`modules` holds no module; name its lib/modules/%s",
                    writer->release);
    qsort(catalog->modules, catalog->count, sizeof *catalog->modules, compare_modules);
    size_t kept = 1;
    for (size_t i = 1; i < catalog->count; i++)
        if (strcmp(catalog->modules[i].name, catalog->modules[kept - 1].name) == 0)
            module_free(&catalog->modules[i]);
        else
            catalog->modules[kept++] = catalog->modules[i];
    catalog->count = kept;
    return true;
}

/* A folder's files come together, so a folder that is there already is its parent's newest. */
static bool add_file(struct writer *writer, const char *path, const struct buffer *content,
                     uint64_t *offset)
{
    struct erofs_writer *disk = &writer->disk;
    AUTO_FREE char *copy = heap_string(path);
    char *rest = copy, *name;
    size_t folder = 0;
    while ((name = strsep(&rest, "/")) && rest) {
        size_t newest = disk->nodes[folder].first_child;
        folder = newest && strcmp(disk->nodes[newest].name, name) == 0
                     ? newest
                     : erofs_add(disk, folder, name, S_IFDIR | 0755, (struct timespec){0});
    }
    size_t node = erofs_add(disk, folder, name, S_IFREG | 0644, (struct timespec){0});
    if (!erofs_allocate(disk, node, content->length, offset) ||
        *offset + content->length > MODULES_SIZE_MAX)
        return fail(writer->error, "its modules take more than %s; strip them, or remove some",
                    size_text(MODULES_SIZE_MAX).text);
    return write_all_at(disk->fd, buffer_bytes(content), content->length, *offset) ||
           cannot_write(writer->error);
}

static bool add_module(struct writer *writer, struct module *module)
{
    /* They are kept from one module to the next, which spares most page faults. */
    static struct buffer file, unpacked;
    file.length = unpacked.length = 0;
    if (!writer->source->read(module->file, &file, writer->error))
        return false;
    struct cursor bytes = cursor_over(buffer_bytes(&file), file.length);
    const struct buffer *content = is_packed(bytes) ? &unpacked : &file;
    if ((content == &unpacked && !unpack(bytes, KERNEL_SIZE_MAX, &unpacked, writer->error)) ||
        !module_read(module, cursor_over(buffer_bytes(content), content->length), writer->error))
        return fail_within(writer->error, "its module %s", inner_path(writer, module->file));
    if (strcmp(module->release, writer->release) != 0)
        return fail(writer->error,
                    "it is Linux %s, and the module %s is for %.64s; give its own `modules`",
                    writer->release, module->path, module->release);
    module->size = content->length;
    return add_file(writer, module->path, content, &module->offset);
}

/* The lists that the kernel's build writes, and that depmod and modprobe read. */
static bool add_if_list(struct writer *writer, uint32_t file)
{
    enum { LIST_SIZE_MAX = 16 << 20 };
    const char *path = inner_path(writer, file);
    bool is_built_in = strcmp(path, "modules.builtin") == 0;
    if (!is_built_in && strcmp(path, "modules.builtin.modinfo") != 0 &&
        strcmp(path, "modules.order") != 0)
        return true;
    AUTO_BUFFER struct buffer content = {0};
    if (!writer->source->read(file, &content, writer->error))
        return false;
    if (content.length > LIST_SIZE_MAX)
        return fail(writer->error, "its %s is too long to be one; remove it", path);
    if (is_built_in)
        catalog_read_built_in(writer->catalog, cursor_over(buffer_bytes(&content), content.length));
    return add_file(writer, path, &content, &(uint64_t){0});
}

bool tree_write_disk(int disk, const struct tree_source *source, const char *release,
                     struct catalog *catalog, uint64_t *size, struct error *error)
{
    __attribute__((cleanup(writer_free))) struct writer writer = {
        erofs_begin(disk), source, release, find_top(source->paths, release), catalog, error};
    if (!list_modules(&writer))
        return false;
    for (uint32_t file = 0; file < source->paths->count; file++) {
        AUTO_FREE char *name = module_name_of(inner_path(&writer, file));
        struct module *module = name ? (struct module *)catalog_module(catalog, name) : NULL;
        if (!(module && module->file == file ? add_module(&writer, module)
                                             : add_if_list(&writer, file)))
            return false;
    }
    AUTO_INDEX struct index index;
    if (!index_make(&index, catalog, error))
        return false;
    for (size_t i = 0; i < INDEX_FILE_COUNT; i++)
        if (!add_file(&writer, index.files[i].name, &index.files[i].content, &(uint64_t){0}))
            return false;
    if (!erofs_finish(&writer.disk))
        return cannot_write(error);
    *size = writer.disk.next_block * EROFS_BLOCK;
    return true;
}

/* Adds an entry to a cpio archive of the "newc" kind, and gives the room for its content. */
static uint8_t *add_entry(struct buffer *archive, const char *path, unsigned mode, size_t size)
{
    AUTO_FREE char *header = heap_format("070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x%s", 0,
                                         mode, 0, 1, 0, size, 0, strlen(path) + 1, 0, path);
    buffer_add(archive, header, strlen(header) + 1);
    buffer_add(archive, "\0\0", -archive->length % 4);
    size_t padded = size + -size % 4;
    uint8_t *content = memset(buffer_reserve(archive, padded + 1), 0, padded);
    archive->length += padded;
    return content;
}

bool tree_extend_initramfs(int initramfs, int disk, uint64_t disk_size,
                           const struct catalog *catalog, const struct load_order *order,
                           struct error *error)
{
    enum { BOOT_SIZE_MAX = 1 << 30 };
    AUTO_BUFFER struct buffer archive = {0};
    add_entry(&archive, BOOT_MODULES_FOLDER, S_IFDIR | 0700, 0);
    memcpy(add_entry(&archive, MODULES_SIZE_FILE, S_IFREG | 0600, sizeof disk_size), &disk_size,
           sizeof disk_size);
    for (size_t i = 0; i < order->count; i++) {
        const struct module *module = &catalog->modules[order->places[i]];
        if (archive.length + module->size > BOOT_SIZE_MAX)
            return fail(error, "the modules that it starts with take more than %s; strip them",
                        size_text(BOOT_SIZE_MAX).text);
        AUTO_FREE char *path = heap_format(BOOT_MODULES_FOLDER "/%03zu-%s", i, module->name);
        if (!read_exact_at(disk, add_entry(&archive, path, S_IFREG | 0600, module->size),
                           module->size, module->offset))
            return cannot_write(error);
    }
    add_entry(&archive, "TRAILER!!!", 0, 0);
    return write_all(initramfs, buffer_bytes(&archive), archive.length) || cannot_write(error);
}
