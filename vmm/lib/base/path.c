#include "lib/base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

char *path_join(const char *folder, const char *path)
{
    if (path[0] == '/' || !folder[0])
        return heap_string(path);
    return heap_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", path);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return heap_string(".");
    return heap_format("%.*s", slash == path ? 1 : (int)(slash - path), path);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_clean(const char *path)
{
    struct buffer clean = {0};
    for (size_t length; *path; path += length) {
        path += strspn(path, "/");
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0) {
            while (clean.length > 0 && clean.storage[--clean.length] != '/')
                ;
        } else if (length > 1 || (length == 1 && *path != '.')) {
            buffer_add_text(&clean, "/");
            buffer_add(&clean, path, length);
        }
    }
    if (clean.length == 0)
        buffer_add_text(&clean, "/");
    return buffer_text(&clean);
}

char *path_resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved || errno != ENOENT || strcmp(path, ".") == 0)
        return resolved;
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *resolved_parent = path_resolve(parent);
    if (!resolved_parent)
        return NULL;
    AUTO_FREE char *joined = path_join(resolved_parent, path_name(path));
    return path_clean(joined);
}

bool path_within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

static int rank(char byte)
{
    return byte == '\0' ? -1 : byte == '/' ? 0 : (unsigned char)byte;
}

int path_compare(const char *left, const char *right)
{
    while (*left && *left == *right) {
        left++;
        right++;
    }
    return rank(*left) - rank(*right);
}

bool make_folders(const char *path, mode_t mode)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        errno = ENOTDIR;
        return S_ISDIR(status.st_mode);
    }
    if (errno != ENOENT || strcmp(path, ".") == 0)
        return false;
    AUTO_FREE char *parent = path_parent(path);
    return make_folders(parent, mode) && (mkdir(path, mode) == 0 || errno == EEXIST);
}

bool list_folder(int folder, struct string_list *names)
{
    _Alignas(struct dirent64) char block[8192];
    if (lseek(folder, 0, SEEK_SET) < 0)
        return false;
    for (ssize_t size; (size = getdents64(folder, block, sizeof block)) != 0;) {
        if (size < 0)
            return false;
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(block + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                string_list_add(names, entry->d_name);
            at += entry->d_reclen;
        }
    }
    string_list_sort(names);
    return true;
}

bool list_path(int from, const char *path, struct string_list *names)
{
    AUTO_CLOSE int folder = openat(from, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && list_folder(folder, names);
}

bool remove_tree(int folder, const char *name)
{
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    /* An empty one goes even when there is no descriptor to spare. */
    if (unlinkat(folder, name, AT_REMOVEDIR) == 0)
        return true;
    AUTO_CLOSE int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return inner >= 0 && empty_folder(inner) && unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

bool empty_folder(int folder)
{
    AUTO_STRINGS struct string_list names = {0};
    bool removed = list_folder(folder, &names);
    for (size_t i = 0; removed && i < names.count; i++)
        removed = remove_tree(folder, names.items[i]);
    return removed;
}

char *read_link(int folder, const char *name)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(folder, name, target, sizeof target);
    return length < 0 ? NULL : heap_format("%.*s", (int)length, target);
}

int open_unnamed_file(const char *folder)
{
    if (!make_folders(folder, 0700))
        return -1;
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    AUTO_FREE char *name = path_join(folder, ".unnamed-XXXXXX");
    fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0)
        unlink(name);
    return fd;
}
