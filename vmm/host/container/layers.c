#include "host/container/layers.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"

enum { MOUNTS_SIZE_MAX = 256 * 1024 * 1024, ID_LENGTH_MIN = 25 };

bool layer_is_engines(const char *path)
{
    AUTO_FREE char *above = path_parent(path);
    if (fnmatch("*/snapshots/+([0-9])/fs", path, FNM_EXTMATCH) == 0)
        return true;
    return fnmatch("*/overlay?(2)/+([0-9a-z])?(-init)/diff", path, FNM_EXTMATCH) == 0 &&
           strlen(path_name(above)) >= ID_LENGTH_MIN;
}

/* The options of the overlay that is mounted, whole, just there; or NULL. */
static char *find_options(const char *root)
{
    struct statx status;
    AUTO_BUFFER struct buffer mounts = {0};
    buffer_add_text(&mounts, "\n");
    if (statx(AT_FDCWD, root, 0, STATX_MNT_ID, &status) < 0 ||
        !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) ||
        !read_file(AT_FDCWD, "/proc/self/mountinfo", MOUNTS_SIZE_MAX, &mounts))
        return NULL;
    AUTO_FREE char *start = heap_format("\n%" PRIu64 " ", (uint64_t)status.stx_mnt_id);
    char *line = strstr(buffer_text(&mounts), start);
    if (!line)
        return NULL;
    *strchrnul(++line, '\n') = '\0';
    if (fnmatch("+([0-9]) +([0-9]) +([0-9:]) / * - overlay *", line, FNM_EXTMATCH) != 0)
        return NULL;
    return heap_string(strrchr(line, ' ') + 1);
}

/* An engine with many layers to name mounts them from the folder that they share. */
static char *resolve(const char *path, const char *near)
{
    if (!*path || strchr(path, '\\') || path_within(path, "/proc"))
        return NULL;
    if (*path == '/')
        return realpath(path, NULL);
    AUTO_FREE char *base = heap_string(near);
    for (char *slash; (slash = strrchr(base, '/')) && slash > base;) {
        *slash = '\0';
        AUTO_FREE char *joined = path_join(base, path);
        char *resolved = realpath(joined, NULL);
        if (resolved && layer_is_engines(resolved))
            return resolved;
        free(resolved);
    }
    return NULL;
}

static const char *value_of(const char *option, const char *name)
{
    return strncmp(option, name, strlen(name)) == 0 ? option + strlen(name) : NULL;
}

static bool read_options(char *options, struct string_list *lowers, const char **upper,
                         struct buffer *kept)
{
    for (char *option; (option = strsep(&options, ","));) {
        char *list = (char *)(value_of(option, "lowerdir=") ?: value_of(option, "lowerdir+="));
        for (const char *path; list && (path = strsep(&list, ":"));)
            string_list_add(lowers, path);
        *upper = value_of(option, "upperdir=") ?: *upper;
        if (value_of(option, "datadir"))
            return false;
        if (value_of(option, "userxattr") || value_of(option, "metacopy=") ||
            value_of(option, "redirect_dir=")) {
            buffer_add_text(kept, option);
            buffer_add_text(kept, ",");
        }
    }
    return lowers->count > 0;
}

/* Docker puts a small layer of the container's own on top of the image's. */
static bool is_dockers_own(const char *layer)
{
    AUTO_FREE char *mark = path_join(layer, ".dockerenv");
    AUTO_FREE char *console = path_join(layer, "dev/console");
    return access(mark, F_OK) == 0 && access(console, F_OK) == 0;
}

bool layers_find(const char *root, struct layers *layers)
{
    AUTO_FREE char *options = find_options(root);
    AUTO_STRINGS struct string_list lowers = {0};
    const char *named_upper = NULL;
    if (!options || !read_options(options, &lowers, &named_upper, &layers->options))
        return false;
    AUTO_FREE char *upper = named_upper ? resolve(named_upper, root) : NULL;
    if (named_upper && !upper)
        return false;
    for (size_t i = 0; i < lowers.count; i++) {
        AUTO_FREE char *layer = resolve(lowers.items[i], upper ?: root);
        if (!layer)
            return false;
        bool is_own = i == 0 && lowers.count > 1 && is_dockers_own(layer);
        string_list_add(is_own ? &layers->own : &layers->shared, layer);
    }
    if (upper)
        string_list_add(&layers->own, upper);
    return true;
}

void layers_free(struct layers *layers)
{
    string_list_free(&layers->shared);
    string_list_free(&layers->own);
    buffer_free(&layers->options);
}
