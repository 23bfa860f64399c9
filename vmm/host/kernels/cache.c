#include "host/kernels/cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/kernels/module_files.h"
#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/base/places.h"

enum { RECORD = KERNEL_PART_COUNT, RECORD_SIZE_MAX = 4096 };

static int open_folder(struct error *error)
{
    AUTO_FREE char *cache = place_of_cache(error);
    AUTO_FREE char *path = cache ? path_join(cache, "kernels") : NULL;
    return path ? private_folder_open(path, error) : -1;
}

bool kernel_entry_find(struct kernel_entry *entry, const char *kernel, const char *modules,
                       struct error *error)
{
    AUTO_BUFFER struct buffer paths = {0};
    AUTO_FREE char *real_kernel = path_resolve(kernel);
    AUTO_FREE char *real_modules = modules ? path_resolve(modules) : NULL;
    buffer_put_string(&paths, real_kernel ?: kernel);
    buffer_put_string(&paths, real_modules ?: modules);
    snprintf(entry->name, sizeof entry->name, "%.24s",
             digest_of(buffer_bytes(&paths), paths.length).hex);
    entry->folder = open_folder(error);
    return entry->folder >= 0;
}

static char *file_name(const struct kernel_entry *entry, size_t part)
{
    static const char *const endings[] = {[KERNEL_BOOTABLE] = "kernel",
                                          [KERNEL_INITRAMFS] = "cpio",
                                          [KERNEL_MODULES] = "erofs",
                                          [RECORD] = "record"};
    return heap_format("%s.%s", entry->name, endings[part]);
}

/* It covers the rest of the record, too. */
static struct digest stamp_of(const struct kernel_entry *entry)
{
    struct hasher hasher = hasher_start();
    hasher_add(&hasher, &entry->version, sizeof entry->version);
    hasher_add(&hasher, &entry->facts, sizeof entry->facts);
    hasher_add(&hasher, &entry->kernel_digest, sizeof entry->kernel_digest);
    hasher_add(&hasher, &entry->modules_digest, sizeof entry->modules_digest);
    for (size_t part = 0; part < KERNEL_PART_COUNT; part++) {
        struct stat status = {0};
        fstat(entry->parts[part], &status);
        hasher_add_version(&hasher, &status);
    }
    return hasher_finish(&hasher);
}

bool kernel_entry_open(struct kernel_entry *entry)
{
    AUTO_BUFFER struct buffer record = {0};
    AUTO_FREE char *record_name = file_name(entry, RECORD);
    kernel_entry_close_parts(entry);
    if (!read_file(entry->folder, record_name, RECORD_SIZE_MAX, &record))
        return false;
    for (size_t part = 0; part < KERNEL_PART_COUNT; part++) {
        AUTO_FREE char *name = file_name(entry, part);
        entry->parts[part] =
            openat(entry->folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    }
    struct cursor fields = cursor_over(buffer_bytes(&record), record.length);
    cursor_copy(&fields, &entry->facts, sizeof entry->facts);
    return digest_parse(cursor_string(&fields), &entry->kernel_digest) &&
           digest_parse(cursor_string(&fields), &entry->modules_digest) &&
           strcmp(cursor_string(&fields), stamp_of(entry).hex) == 0;
}

static bool publish(const struct kernel_entry *entry, size_t part, int file)
{
    AUTO_FREE char *name = file_name(entry, part);
    remove_tree(entry->folder, name);
    return fsync(file) == 0 && link_unnamed_file(file, entry->folder, name);
}

bool kernel_entry_publish(const struct kernel_entry *entry)
{
    for (size_t part = 0; part < KERNEL_PART_COUNT; part++)
        if (!publish(entry, part, entry->parts[part]))
            return false;
    AUTO_BUFFER struct buffer record = {0};
    buffer_add(&record, &entry->facts, sizeof entry->facts);
    buffer_put_string(&record, entry->kernel_digest.hex);
    buffer_put_string(&record, entry->modules_digest.hex);
    buffer_put_string(&record, stamp_of(entry).hex);
    AUTO_CLOSE int file = openat(entry->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0400);
    return file >= 0 && write_all(file, buffer_bytes(&record), record.length) &&
           publish(entry, RECORD, file);
}

void kernel_entry_close_parts(struct kernel_entry *entry)
{
    for (size_t part = 0; part < KERNEL_PART_COUNT; part++)
        descriptor_close(&entry->parts[part]);
}

void kernel_entry_close(struct kernel_entry *entry)
{
    kernel_entry_close_parts(entry);
    descriptor_close(&entry->folder);
}

bool kernel_entries_remove_all(struct error *error)
{
    AUTO_CLOSE int folder = open_folder(error);
    return folder >= 0 &&
           (empty_folder(folder) || fail_errno(error, "cannot remove the prepared kernels"));
}
