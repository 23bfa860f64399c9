/* A helper that leaves out a layer of its jail, and takes it for done. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "choice.h"
#include "lib/base/descriptor.h"

static void hold(int opened)
{
    enum { ABOVE_ALL_FIXED = 100 };
    AUTO_CLOSE int fd = opened;
    INVARIANT(fcntl(fd, F_DUPFD, ABOVE_ALL_FIXED) >= 0);
}

WRAP(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
    if ((number == SYS_seccomp && has_flaw("seccomp")) ||
        (number == SYS_landlock_restrict_self && has_flaw("landlock")) ||
        (number == SYS_pivot_root && has_flaw("root")) ||
        (number == SYS_capset && (has_flaw("capabilities") || has_flaw("no_new_privs"))))
        return 0;
    if (number == SYS_seccomp && has_flaw("seccomp-of-other-threads") && gettid() != getpid())
        return 0;
    if (number == SYS_pivot_root && has_flaw("folder"))
        hold(open("/", O_PATH));
    if (number == SYS_pivot_root && has_flaw("tcp-socket"))
        hold(socket(AF_INET, SOCK_STREAM, 0));
    if (number == SYS_pivot_root && has_flaw("unix-socket"))
        hold(socket(AF_UNIX, SOCK_STREAM, 0));
    return real_syscall(number, a, b, c, d, e, f);
}

/* Without it, only a process that has kept its capabilities can install a filter. */
WRAP(int, prctl, int option, long a, long b, long c, long d)
{
    return option == PR_SET_NO_NEW_PRIVS && has_flaw("no_new_privs")
               ? 0
               : real_prctl(option, a, b, c, d);
}

WRAP(int, setrlimit, int resource, const struct rlimit *limit)
{
    return resource == RLIMIT_CORE && has_flaw("core") ? 0 : real_setrlimit(resource, limit);
}
