#include "image/image.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/architecture.h"
#include "base/descriptor.h"
#include "base/path.h"
#include "base/places.h"
#include "image/name.h"
#include "image/store.h"

enum { MANIFEST_FORMAT = 1, MANIFEST_SIZE_MAX = 1024 * 1024 };

static const struct {
    const char *name;
    const char *folder;
} builtin_images[] = {
    {"cordon/base", "images/base"},
    {"cordon/debian", "images/debian"},
};

static int open_builtin(const char *folder, const char *name, struct error *error)
{
    AUTO_FREE char *relative = path_join(folder, name);
    AUTO_FREE char *path = place_of_builtin(relative);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(error, "cannot read %s", path);
        error_add_remedy(error, "; run `make` to build it");
    }
    return fd;
}

/* Built-in files are hashed once, when they are built. NULL on failure. */
static json_t *read_manifest(const char *folder, struct digest *digest, struct error *error)
{
    AUTO_CLOSE int file = open_builtin(folder, "manifest.json", error);
    AUTO_BUFFER struct buffer text = {0};
    if (file < 0)
        return NULL;
    json_auto_t *manifest = read_to_end(file, MANIFEST_SIZE_MAX, &text)
                                ? json_loads(buffer_text(&text), JSON_REJECT_DUPLICATES, NULL)
                                : NULL;
    int format;
    const char *hash;
    if (manifest && json_unpack(manifest, "{si ss}", "format", &format, "sha256", &hash) == 0 &&
        format == MANIFEST_FORMAT && digest_parse(hash, digest))
        return json_incref(manifest);
    error_set(error, "%s/manifest.json is damaged or from another version; run `make clean all`",
              folder);
    return NULL;
}

/* A built-in image's manifest has the keys of a record in the store. */
static json_t *open_builtin_image(const char *name, int *fd, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(builtin_images); i++) {
        AUTO_FREE char *canonical = heap_format("%s:latest", builtin_images[i].name);
        if (strcmp(canonical, name) != 0)
            continue;
        json_auto_t *manifest = read_manifest(builtin_images[i].folder, &(struct digest){0}, error);
        if (!manifest || (*fd = open_builtin(builtin_images[i].folder, "root.squashfs", error)) < 0)
            return NULL;
        return json_incref(manifest);
    }
    error_set(error, "there is no image named %s; use", name);
    for (size_t i = 0; i < COUNT_OF(builtin_images); i++)
        error_append(error, "%s %s", i ? " or" : "", builtin_images[i].name);
    return NULL;
}

json_t *image_open_record(const char *name, int *fd, struct error *error)
{
    AUTO_FREE char *canonical = image_name_canonical(name, error);
    bool is_stored = canonical && !image_name_is_reserved(canonical);
    AUTO_FREE char *store = is_stored ? store_place(error) : NULL;
    json_t *record = store                     ? store_open(store, name, fd, error)
                     : canonical && !is_stored ? open_builtin_image(canonical, fd, error)
                                               : NULL;
    bool is_missing = store && !record && errno == ENOENT;
    if (is_missing)
        error_set(error,
                  "there is no image named %s; get it with `cordon image pull %s`, or see `cordon "
                  "image ls`",
                  name, name);
    errno = is_missing ? ENOENT : EINVAL;
    return record;
}

static char *optional_text(const json_t *record, const char *key)
{
    return *record_text(record, key) ? heap_string(record_text(record, key)) : NULL;
}

static void add_texts(const json_t *record, const char *key, struct string_list *list)
{
    const json_t *array = json_object_get(record, key);
    for (size_t i = 0; i < json_array_size(array); i++)
        string_list_add(list, json_string_value(json_array_get(array, i)) ?: "");
}

bool image_open(struct image *image, const char *name, struct error *error)
{
    json_auto_t *record = image_open_record(name, &image->fd, error);
    if (!record)
        return false;
    digest_parse(record_text(record, "sha256"), &image->digest);
    image->source = heap_string(record_text(record, "source"));
    add_texts(record, "env", &image->environment);
    add_texts(record, "entrypoint", &image->entrypoint);
    add_texts(record, "cmd", &image->command);
    image->user = optional_text(record, "user");
    image->folder = optional_text(record, "workdir");
    return true;
}

void image_list_builtin(json_t *records)
{
    for (size_t i = 0; i < COUNT_OF(builtin_images); i++) {
        AUTO_CLOSE int fd = -1;
        json_auto_t *record = image_open_record(builtin_images[i].name, &fd, &(struct error){0});
        struct stat status;
        if (!record || fstat(fd, &status) < 0)
            continue;
        json_object_set_new(record, "name", json_string(builtin_images[i].name));
        json_object_set_new(record, "size", json_integer(status.st_size));
        json_array_append(records, record);
    }
}

void image_close(struct image *image)
{
    descriptor_close(&image->fd);
    free(image->source);
    string_list_free(&image->environment);
    string_list_free(&image->entrypoint);
    string_list_free(&image->command);
    free(image->user);
    free(image->folder);
}

static bool open_program(struct kernel *kernel, const char *path, struct error *error)
{
    struct stat status;
    kernel->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (kernel->fd < 0 || fstat(kernel->fd, &status) < 0)
        return fail_errno(error, "cannot read the kernel %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, "the kernel %s is not a file; name a program in that folder", path);
    return digest_of_file(kernel->fd, &kernel->digest) ||
           fail_errno(error, "cannot read the kernel %s", path);
}

int initramfs_open(struct error *error)
{
    return open_builtin("guest", "initramfs.cpio", error);
}

bool kernel_open(struct kernel *kernel, const char *path, struct error *error)
{
    kernel->initramfs = initramfs_open(error);
    if (kernel->initramfs < 0)
        return false;
    if (path)
        return open_program(kernel, path, error);
    json_auto_t *manifest = read_manifest("kernel", &kernel->digest, error);
    if (!manifest)
        return false;
    kernel->release = heap_string(record_text(manifest, "release"));
    kernel->fd = open_builtin("kernel", ARCHITECTURE_KERNEL_FILE, error);
    return kernel->fd >= 0;
}

void kernel_close(struct kernel *kernel)
{
    descriptor_close(&kernel->fd);
    descriptor_close(&kernel->initramfs);
    descriptor_close(&kernel->modules);
    free(kernel->release);
}
