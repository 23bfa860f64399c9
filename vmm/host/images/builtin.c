#include "host/images/builtin.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/architecture.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/json.h"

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

json_t *image_open_builtin(const char *name, int *fd, struct error *error)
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

void image_list_builtin(json_t *records)
{
    for (size_t i = 0; i < COUNT_OF(builtin_images); i++) {
        AUTO_CLOSE int fd = -1;
        AUTO_FREE char *canonical = heap_format("%s:latest", builtin_images[i].name);
        json_auto_t *record = image_open_builtin(canonical, &fd, &(struct error){0});
        struct stat status;
        if (!record || fstat(fd, &status) < 0)
            continue;
        json_object_set_new(record, "name", json_string(builtin_images[i].name));
        json_object_set_new(record, "size", json_integer(status.st_size));
        json_array_append(records, record);
    }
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
