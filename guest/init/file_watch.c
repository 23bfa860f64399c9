#include "init/file_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "init/file_lines.h"
#include "lib/base/path.h"

static const struct {
    uint32_t mask;
    const char *name;
} kinds[] = {
    {IN_CREATE | IN_MOVED_TO, "CREATE"}, {IN_MODIFY, "WRITE"}, {IN_DELETE, "REMOVE"},
    {IN_MOVED_FROM, "RENAME"},           {IN_ATTRIB, "CHMOD"},
};

struct watch {
    int events;
    const char *top;
    bool is_recursive;
    struct string_list directories; /* by the kernel's numbers for them, from 1 */
};

static void report(const struct watch *watch, const char *kind, const char *path)
{
    fputs(kind, stdout);
    line_add_word(path + strlen(watch->top) + (watch->top[1] != '\0'));
    line_add_entry(path);
    putchar('\n');
}

/* What a new directory holds already was made before it could be watched. */
static bool add(struct watch *watch, const char *path, bool is_new)
{
    bool is_top = path == watch->top;
    int number = inotify_add_watch(watch->events, path,
                                   IN_CREATE | IN_MOVE | IN_MODIFY | IN_DELETE | IN_ATTRIB |
                                       IN_ONLYDIR | (is_top ? 0 : IN_DONT_FOLLOW));
    if (number < 1)
        return !is_top && (errno == ENOTDIR || errno == ENOENT);
    while (watch->directories.count < (size_t)number)
        string_list_add(&watch->directories, "");
    free(watch->directories.items[number - 1]);
    watch->directories.items[number - 1] = heap_string(path);
    AUTO_STRINGS struct string_list names = {0};
    if (watch->is_recursive)
        list_path(AT_FDCWD, path, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *joined = path_join(path, names.items[i]), *inside = path_clean(joined);
        if (is_new)
            report(watch, "CREATE", inside);
        if (!add(watch, inside, is_new))
            return false;
    }
    return true;
}

static bool take(struct watch *watch, const struct inotify_event *event)
{
    errno = EOVERFLOW;
    if (event->mask & IN_Q_OVERFLOW)
        return false;
    if (!event->len)
        return true;
    AUTO_FREE char *joined = path_join(watch->directories.items[event->wd - 1], event->name);
    AUTO_FREE char *path = path_clean(joined);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (event->mask & kinds[i].mask)
            report(watch, kinds[i].name, path);
    return !watch->is_recursive || !(event->mask & kinds[0].mask) || add(watch, path, true);
}

static bool take_all(struct watch *watch)
{
    static _Alignas(struct inotify_event) char block[65536];
    for (ssize_t size; (size = read(watch->events, block, sizeof block)) > 0;) {
        for (const char *next = block; next < block + size;) {
            const struct inotify_event *event = (const struct inotify_event *)next;
            if (!take(watch, event))
                return false;
            next += sizeof *event + event->len;
        }
    }
    return true;
}

bool watch_directory(const char *path, bool is_recursive)
{
    static struct watch watch;
    watch = (struct watch){inotify_init1(IN_NONBLOCK | IN_CLOEXEC), path, is_recursive, {0}};
    if (watch.events < 0 || !add(&watch, path, false))
        return false;
    for (bool is_asked = true; take_all(&watch);) {
        fputs(is_asked ? "\n" : "", stdout);
        fflush(stdout);
        struct pollfd waited[] = {{STDIN_FILENO, POLLIN, 0}, {watch.events, POLLIN, 0}};
        poll(waited, COUNT_OF(waited), -1);
        is_asked = waited[0].revents;
        if (is_asked && read(STDIN_FILENO, &(char){0}, 1) != 1)
            return true;
    }
    return false;
}
