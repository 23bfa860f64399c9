#include "host/container/ports.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/control/forwarding.h"
#include "lib/base/descriptor.h"
#include "lib/base/tool.h"

static pid_t listeners[POLICY_SECTIONS_MAX];

static int listen_on(const void *address, socklen_t size)
{
    AUTO_CLOSE int fd = socket(((const struct sockaddr *)address)->sa_family,
                               SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    return fd >= 0 && bind(fd, address, size) == 0 && listen(fd, SOMAXCONN) == 0
               ? descriptor_take(&fd)
               : -1;
}

static int listen_everywhere(uint16_t port)
{
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = listen_on(&six, sizeof six);
    return fd >= 0 || errno != EAFNOSUPPORT ? fd : listen_on(&four, sizeof four);
}

static _Noreturn void serve(const struct policy_expose *expose, int network, int folder, int news)
{
    enum { FOLDER = STDERR_FILENO + 1, LISTENER, NEWS };
    static struct forwarder forwarder = {.anyone = true,
                                         .folder = FOLDER,
                                         .listener = LISTENER,
                                         .lease = {.fd = -1, .closed = true}};
    AUTO_FREE char *address = heap_format("*:%u", expose->port);
    struct error ignored;
    int null = open("/dev/null", O_RDWR);
    int own = openat(folder, ".", O_PATH); /* with none of the supervisor's locks */
    int listener =
        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && (network < 0 || setns(network, CLONE_NEWNET) == 0)
            ? listen_everywhere((uint16_t)expose->port)
            : -1;
    if (listener < 0 ||
        !arrange_descriptors((int[]){null, null, null, own, listener, news}, NEWS + 1))
        _exit(!write_all(news, &errno, sizeof errno));
    close_range(NEWS, ~0U, 0);
    forwarder.expose = expose->name;
    json_auto_t *lease = forwarder_announce(&forwarder, address, &ignored);
    if (lease)
        forwarder_serve(&forwarder);
    _exit(0);
}

bool ports_open(const struct policy *policy, int network, int folder, struct error *error)
{
    for (size_t i = 0; i < policy->expose_count; i++) {
        int ends[2], cause;
        size_t first = 0;
        while (policy->exposes[first].port != policy->exposes[i].port)
            first++;
        if (first < i)
            continue;
        if (pipe2(ends, O_CLOEXEC) < 0)
            return fail_errno(error, "cannot make a pipe");
        AUTO_CLOSE int news = ends[0];
        if ((listeners[i] = fork()) == 0)
            serve(&policy->exposes[i], network, folder, ends[1]);
        cause = errno;
        close(ends[1]);
        if (listeners[i] < 0 || read_exact(news, &cause, sizeof cause)) {
            errno = cause;
            return fail_errno(error, "[expose %s]: cannot listen on port %u",
                              policy->exposes[i].name, policy->exposes[i].port);
        }
    }
    return true;
}

void ports_close(void)
{
    for (size_t i = 0; i < COUNT_OF(listeners); i++)
        child_end(&listeners[i]);
}
