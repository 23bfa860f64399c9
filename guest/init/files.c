#include "init/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "init/account.h"
#include "init/file_lines.h"
#include "init/file_watch.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

static struct account user;

static char *resolve(const char *path)
{
    bool names_home = path[0] == '~' && (path[1] == '/' || !path[1]);
    AUTO_FREE char *joined =
        names_home ? heap_format("%s/%s", user.home, path + 1) : path_join(user.home, path);
    return path_clean(joined);
}

static bool describe(const char *path, char **rest)
{
    return line_add_entry(path) && putchar('\n') != EOF;
}

static bool list_to(const char *path, long depth)
{
    AUTO_STRINGS struct string_list names = {0};
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || !list_folder(directory, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *joined = path_join(path, names.items[i]), *inside = path_clean(joined);
        struct stat status;
        if (describe(inside, NULL) && depth > 1 && lstat(inside, &status) == 0 &&
            S_ISDIR(status.st_mode) && !list_to(inside, depth - 1) && errno != ENOENT)
            return false;
    }
    return true;
}

static bool list(const char *path, char **rest)
{
    return list_to(path, *rest ? strtol(*rest, NULL, 10) : 1);
}

static bool make_parents(const char *path);

static bool make_directory(const char *path)
{
    return make_parents(path) && mkdir(path, 0755) == 0 && lchown(path, user.uid, user.gid) == 0;
}

static bool make_parents(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return access(parent, F_OK) == 0 || make_directory(parent) || errno == EEXIST;
}

static bool make(const char *path, char **rest)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return make_directory(path) && describe(path, NULL);
    errno = S_ISDIR(status.st_mode) ? EEXIST : ENOTDIR;
    return false;
}

static bool move(const char *path, char **rest)
{
    struct stat status;
    AUTO_FREE char *target = resolve(*rest ?: "");
    return lstat(path, &status) == 0 && make_parents(target) && rename(path, target) == 0 &&
           describe(target, NULL);
}

static bool erase(const char *path, char **rest)
{
    return remove_tree(AT_FDCWD, path) || errno == ENOENT;
}

/* A pipe or a device could keep its reader or writer waiting for ever. */
static int open_regular(const char *path, int flags)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0644);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status.st_mode) ? descriptor_take(&fd) : -1;
}

static bool pour(int from, int to)
{
    static char block[1 << 17];
    ssize_t size;
    while ((size = read(from, block, sizeof block)) > 0)
        if (!write_all(to, block, (size_t)size))
            return false;
    return size == 0;
}

/* The empty line says that the file is open. */
static bool send_file(const char *path, char **rest)
{
    AUTO_CLOSE int fd = open_regular(path, O_RDONLY);
    return fd >= 0 && write_all(STDOUT_FILENO, "\n", 1) && pour(fd, STDOUT_FILENO);
}

static void drop_note(const char *path, const char *name)
{
    removexattr(path, name);
}

/* The rest are the file's notes, each as a name and a value. */
static bool receive_file(const char *path, char **rest)
{
    bool is_new = access(path, F_OK) < 0;
    AUTO_CLOSE int fd = make_parents(path) ? open_regular(path, O_WRONLY | O_CREAT | O_TRUNC) : -1;
    if (fd < 0 || (is_new && fchown(fd, user.uid, user.gid) < 0) || !pour(STDIN_FILENO, fd))
        return false;
    for_each_note(path, drop_note);
    for (; rest[0] && rest[1]; rest += 2) {
        AUTO_FREE char *name = heap_format(NOTE_PREFIX "%s", rest[0]);
        if (fsetxattr(fd, name, rest[1], strlen(rest[1]), 0) < 0)
            return false;
    }
    return describe(path, NULL);
}

static bool watch(const char *path, char **rest)
{
    return watch_directory(path, *rest && strcmp(*rest, "recursive") == 0);
}

static const struct {
    const char *name;
    bool (*act)(const char *path, char **rest);
} verbs[] = {
    {"stat", describe}, {"list", list},      {"mkdir", make},         {"move", move},
    {"remove", erase},  {"read", send_file}, {"write", receive_file}, {"watch", watch},
};

int files_main(int count, char **arguments)
{
    struct error error;
    if (count >= 3 && !account_find("/", arguments[1], &user, &error)) {
        fputs(error.message, stderr);
        return ESRCH;
    }
    for (size_t i = 0; count >= 3 && i < COUNT_OF(verbs); i++) {
        if (strcmp(verbs[i].name, arguments[0]) != 0)
            continue;
        AUTO_FREE char *path = resolve(arguments[2]);
        return verbs[i].act(path, arguments + 3) && fflush(stdout) == 0 ? 0 : errno ?: EIO;
    }
    return ENOSYS;
}
