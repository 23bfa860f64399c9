#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "tools/bench/process.h"

enum { PROC_FILE_MAX = 1 << 22 };

void pids_free(struct pids *pids)
{
    free(pids->items);
    *pids = (struct pids){0};
}

static bool is_among(pid_t pid, const struct pids *pids)
{
    for (size_t i = 0; pids && i < pids->count; i++)
        if (pids->items[i] == pid)
            return true;
    return false;
}

static void list_children_of(pid_t parent, const struct pids *known, struct pids *found)
{
    AUTO_FREE char *path = heap_format("/proc/%d/task", parent);
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct string_list threads = {0};
    if (folder >= 0)
        list_folder(folder, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        AUTO_FREE char *name = path_join(threads.items[i], "children");
        AUTO_BUFFER struct buffer content = {0};
        read_file(folder, name, PROC_FILE_MAX, &content);
        char *next = buffer_text(&content);
        for (pid_t pid; (pid = (pid_t)strtol(next, &next, 10)) > 0;)
            if (!is_among(pid, known))
                *ARRAY_PUSH(found->items, found->count) = pid;
    }
}

void children_list(const struct pids *known, struct pids *found)
{
    list_children_of(getpid(), known, found);
}

bool children_settle(const struct pids *known, struct error *error)
{
    for (int64_t deadline = clock_now() + 60 * SECOND; clock_now() < deadline;) {
        PIDS(others);
        children_list(known, &others);
        if (others.count == 0)
            return true;
        if (waitpid(others.items[0], NULL, WNOHANG) == 0 && !rest(5 * MILLISECOND, error))
            return false;
    }
    children_end(known);
    return fail(error, "it left a process running");
}

void children_end(const struct pids *known)
{
    for (size_t left = 1; left > 0;) {
        PIDS(others);
        children_list(known, &others);
        left = others.count;
        /* All are killed first: a namespace's first process waits for the rest to be reaped. */
        for (size_t i = 0; i < others.count; i++)
            kill(others.items[i], SIGKILL);
        for (size_t i = 0; i < others.count; i++)
            waitpid(others.items[i], NULL, WNOHANG);
        if (left > 0)
            usleep(5000);
    }
}

double labelled_number(const char *path, const char *label)
{
    AUTO_BUFFER struct buffer content = {0};
    read_file(AT_FDCWD, path, PROC_FILE_MAX, &content);
    const char *found = strstr(buffer_text(&content), label);
    return found ? strtod(found + strlen(label), NULL) : -1;
}

bool tree_memory(pid_t pid, double *bytes, struct error *error)
{
    AUTO_FREE char *rollup = heap_format("/proc/%d/smaps_rollup", pid);
    AUTO_FREE char *status = heap_format("/proc/%d/status", pid);
    double kilobytes = labelled_number(rollup, "\nPss:");
    if (kilobytes >= 0)
        *bytes += kilobytes * 1024;
    else if (labelled_number(status, "\nVmRSS:") >= 0)
        return fail(error, "cannot read %s; run this as root", rollup);
    PIDS(children);
    list_children_of(pid, NULL, &children);
    for (size_t i = 0; i < children.count; i++)
        if (!tree_memory(children.items[i], bytes, error))
            return false;
    return true;
}
