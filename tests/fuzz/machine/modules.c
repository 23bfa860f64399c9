#include <elf.h>
#include <limits.h>

#include "jailed/kernel/index.h"
#include "jailed/kernel/needs.h"
#include "jailed/kernel/tree.h"
#include "lib/base/descriptor.h"
#include "machine.h"

#define BUILT_IN \
    "virtio,mmio vmw_vsock_virtio_transport virtio_blk squashfs_inode_cache ext4_inode_cache " \
    "erofs_inode"

enum { FILES_MAX = 48 };

static struct file {
    bool is_info; /* the content is only a .modinfo section, with a newline for each NUL */
    struct cursor content;
} files[FILES_MAX];

static bool read_content(uint32_t index, struct buffer *content, struct error *error)
{
    const struct file *file = &files[index];
    struct start {
        Elf64_Ehdr header;
        Elf64_Shdr names, info;
        char name[16];
    } start = {{ELFMAG, .e_shoff = sizeof start.header, .e_shnum = 2},
               {.sh_name = 1, .sh_offset = offsetof(struct start, name), .sh_size = 16},
               {.sh_offset = sizeof start, .sh_size = file->content.left},
               ".modinfo"};
    buffer_add(content, &start, file->is_info ? sizeof start : 0);
    buffer_add(content, file->content.bytes, file->content.left);
    for (size_t i = sizeof start; file->is_info && i < content->length; i++)
        if (buffer_bytes(content)[i] == '\n')
            buffer_bytes(content)[i] = '\0';
    return true;
}

/* The paths come from reading folders, so they are ones that files can have. */
static void draw_files(struct cursor *input, struct string_list *paths)
{
    while (paths->count < FILES_MAX && input->left > 0 && !input->failed) {
        struct cursor line = draw_line(input);
        AUTO_FREE char *path = heap_format("%.*s", (int)MIN(line.left, NAME_MAX), line.bytes);
        AUTO_FREE char *parts = heap_format("/%s/", path);
        struct file *file = &files[paths->count];
        file->is_info = draw_u8(input) & 1;
        file->content = draw_piece(input);
        if (!strstr(parts, "//") && !strstr(parts, "/./") && !strstr(parts, "/../"))
            string_list_add(paths, path);
    }
}

static size_t count_lines(const struct buffer *text)
{
    size_t count = 0;
    PROPERTY(is_harmless(cursor_of(text)), "an index is plain text");
    for (struct cursor rest = cursor_of(text); rest.left > 0; count++)
        draw_line(&rest);
    return count;
}

static void judge_index(const struct catalog *catalog)
{
    AUTO_INDEX struct index index;
    struct error error;
    size_t aliases = 0;
    INVARIANT(index_make(&index, catalog, &error));
    for (size_t i = 0; i < catalog->count; i++)
        aliases += catalog->modules[i].aliases.count;
    for (const struct index_file *file = index.files; file < index.files + INDEX_FILE_COUNT; file++)
        if (strcmp(file->name, "modules.dep") == 0)
            PROPERTY(count_lines(&file->content) == catalog->count, "a module has one line");
        else if (strcmp(file->name, "modules.alias") == 0)
            PROPERTY(count_lines(&file->content) == aliases, "an alias has one line");
}

void modules_try(struct cursor input)
{
    AUTO_STRINGS struct string_list paths = {0};
    __attribute__((cleanup(catalog_free))) struct catalog catalog = {0};
    AUTO_CLOSE int disk = file_holding(cursor_over("", 0)), initramfs = -1;
    struct load_order order = {0};
    struct error error = {""};
    uint64_t size;
    draw_files(&input, &paths);
    if (!tree_write_disk(disk, &(struct tree_source){&paths, read_content}, "6.1", &catalog, &size,
                         &error)) {
        PROPERTY(*error.message, "a refusal says why");
        return;
    }
    MILESTONE("modules are accepted");
    judge_index(&catalog);
    initramfs = file_holding(cursor_over("", 0));
    if (needs_check_drivers(cursor_over(BUILT_IN, strlen(BUILT_IN)), &catalog, &order,
                            &(struct kernel_facts){0}, &error))
        PROPERTY(tree_extend_initramfs(initramfs, disk, size, &catalog, &order, &error),
                 "each module is on the disk where the catalog says");
}

/* By itself, so that a read past the file's end is one past the input's. */
void module_try(struct cursor input)
{
    struct module module = {0};
    struct error error;
    module_read(&module, input, &error);
    module_free(&module);
}
