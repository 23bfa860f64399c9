#include "image/image.h"

#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "base/places.h"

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
        error_append(error, "; run `make` to build it");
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

static char *manifest_text(const json_t *manifest, const char *key)
{
    return heap_string(json_string_value(json_object_get(manifest, key)) ?: "");
}

static void manifest_texts(const json_t *manifest, const char *key, struct string_list *list)
{
    const json_t *array = json_object_get(manifest, key);
    for (size_t i = 0; i < json_array_size(array); i++)
        string_list_add(list, json_string_value(json_array_get(array, i)) ?: "");
}

bool image_open(struct image *image, const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(builtin_images); i++) {
        if (strcmp(builtin_images[i].name, name) != 0)
            continue;
        json_auto_t *manifest = read_manifest(builtin_images[i].folder, &image->digest, error);
        if (!manifest)
            return false;
        image->source = manifest_text(manifest, "source");
        manifest_texts(manifest, "env", &image->environment);
        manifest_texts(manifest, "cmd", &image->command);
        image->fd = open_builtin(builtin_images[i].folder, "root.squashfs", error);
        return image->fd >= 0;
    }
    error_set(error, "there is no image named %s; use", name);
    for (size_t i = 0; i < COUNT_OF(builtin_images); i++)
        error_append(error, "%s %s", i ? " or" : "", builtin_images[i].name);
    return false;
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

static bool open_users_kernel(struct kernel *kernel, const char *path, struct error *error)
{
    struct stat status;
    kernel->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (kernel->fd < 0 || fstat(kernel->fd, &status) < 0)
        return fail_errno(error, "cannot read the kernel %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, "the kernel %s is not a file; give an uncompressed vmlinux", path);
    return digest_of_file(kernel->fd, &kernel->digest) ||
           fail_errno(error, "cannot read the kernel %s", path);
}

bool kernel_open(struct kernel *kernel, const char *path, struct error *error)
{
    kernel->initramfs = open_builtin("guest", "initramfs.cpio", error);
    if (kernel->initramfs < 0)
        return false;
    if (path)
        return open_users_kernel(kernel, path, error);
    json_auto_t *manifest = read_manifest("kernel", &kernel->digest, error);
    if (!manifest)
        return false;
    kernel->release = manifest_text(manifest, "release");
    kernel->fd = open_builtin("kernel", "vmlinux", error);
    return kernel->fd >= 0;
}

void kernel_close(struct kernel *kernel)
{
    descriptor_close(&kernel->fd);
    descriptor_close(&kernel->initramfs);
    free(kernel->release);
}
