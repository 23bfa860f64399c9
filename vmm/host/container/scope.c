#include "host/container/scope.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/container/namespaces.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"
#include "lib/base/tool.h"
#include "lib/jail/cgroup_site.h"

#define START_TIME_MAX (30 * SECOND)

/* NULL unless this process is in it. */
static char *find_own(const char *unit)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "\n");
    char *line = read_file(AT_FDCWD, "/proc/self/cgroup", SIZE_MAX, &text)
                     ? strstr(buffer_text(&text), "\n0::")
                     : NULL;
    if (!line)
        return NULL;
    line += strlen("\n0::");
    *strchrnul(line, '\n') = '\0';
    return strcmp(path_name(line), unit) == 0 ? heap_format(CGROUP_ROOT "%s", line) : NULL;
}

/* A rootless engine is root only in its namespace, and the user's own systemd makes its scopes. */
static bool ask(const char *slice, const char *unit, struct error *error)
{
    AUTO_FREE char *program = tool_find("busctl");
    AUTO_FREE char *pid = heap_format("%d", getpid());
    bool is_users = !is_real_root();
    char *argv[] = {program,
                    is_users ? "--user" : "--system",
                    "--quiet",
                    "--",
                    "call",
                    "org.freedesktop.systemd1",
                    "/org/freedesktop/systemd1",
                    "org.freedesktop.systemd1.Manager",
                    "StartTransientUnit",
                    "ssa(sv)a(sa(sv))",
                    (char *)unit,
                    "fail",
                    "5",
                    "Slice",
                    "s",
                    *slice     ? (char *)slice
                    : is_users ? "user.slice"
                               : "system.slice",
                    "Delegate",
                    "b",
                    "true",
                    "DefaultDependencies",
                    "b",
                    "false",
                    "CollectMode",
                    "s",
                    "inactive-or-failed",
                    "PIDs",
                    "au",
                    "1",
                    pid,
                    "0",
                    NULL};
    AUTO_CLOSE int log = memfd_create("busctl", MFD_CLOEXEC);
    pid_t child = program && log >= 0 ? tool_start(argv, log, NULL, 0, NULL) : -1;
    int status = 1;
    AUTO_BUFFER struct buffer said = {0};
    if (child > 0 && waitpid(child, &status, 0) == child && lseek(log, 0, SEEK_SET) == 0)
        read_to_end(log, PATH_MAX, &said);
    return status == 0 || fail(error, "systemd did not make %s: %.*s; use the cgroupfs driver",
                               unit, program ? (int)strcspn(buffer_text(&said), "\n") : -1,
                               program ? buffer_text(&said) : "there is no busctl");
}

bool scope_start(const char *named, char **path, struct error *error)
{
    AUTO_FREE char *parts = heap_string(named);
    char *name = parts;
    const char *slice = strsep(&name, ":"), *prefix = strsep(&name, ":");
    if (!name || access("/run/systemd/system", F_OK) < 0 || !cgroup_root_is_v2())
        return true;
    AUTO_FREE char *unit = heap_format("%s-%s.scope", prefix, name);
    if (!ask(slice, unit, error))
        return false;
    free(*path);
    for (int64_t deadline = deadline_after(START_TIME_MAX); !(*path = find_own(unit));
         usleep(MILLISECOND / 1000))
        if (clock_now() >= deadline)
            return fail(error, "systemd did not start %s in time; see its journal", unit);
    return true;
}
