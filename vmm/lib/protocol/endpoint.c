#include "lib/protocol/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

struct endpoint endpoint_own(int fd)
{
    return (struct endpoint){fd, fd < 0 || descriptor_set_nonblocking(fd) ? ENDPOINT_DIRECT
                                                                          : ENDPOINT_POLLED};
}

static int reopen(int fd, int access)
{
    /* Opening a pty's master anew would make another pty. */
    unsigned number;
    int current = fcntl(fd, F_GETFL) & O_ACCMODE;
    if ((current != O_RDWR && current != access) || ioctl(fd, TIOCGPTN, &number) == 0)
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

struct endpoint endpoint_share(int fd, int access)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return NO_ENDPOINT;
    bool may_block = S_ISFIFO(status.st_mode) || isatty(fd);
    /* A named pipe that is opened anew would not report a writer that has already left, and a
     * reader that polls first never blocks anyway. */
    int own = may_block && access == O_WRONLY ? reopen(fd, access) : -1;
    if (own >= 0)
        return (struct endpoint){own, ENDPOINT_DIRECT};
    return (struct endpoint){
        fcntl(fd, F_DUPFD_CLOEXEC, 0),
        may_block                  ? ENDPOINT_POLLED
        : S_ISSOCK(status.st_mode) ? ENDPOINT_SOCKET
                                   : ENDPOINT_DIRECT,
    };
}

static bool would_block(const struct endpoint *endpoint, short events)
{
    if (endpoint->kind != ENDPOINT_POLLED ||
        poll(&(struct pollfd){.fd = endpoint->fd, .events = events}, 1, 0) > 0)
        return false;
    errno = EAGAIN;
    return true;
}

ssize_t endpoint_read(const struct endpoint *endpoint, void *bytes, size_t size)
{
    if (endpoint->kind == ENDPOINT_SOCKET)
        return recv(endpoint->fd, bytes, size, MSG_DONTWAIT);
    return would_block(endpoint, POLLIN) ? -1 : read(endpoint->fd, bytes, size);
}

ssize_t endpoint_write(const struct endpoint *endpoint, const void *bytes, size_t size)
{
    if (endpoint->kind == ENDPOINT_SOCKET)
        return send(endpoint->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (would_block(endpoint, POLLOUT))
        return -1;
    return write(endpoint->fd, bytes,
                 endpoint->kind == ENDPOINT_POLLED ? MIN(size, PIPE_BUF) : size);
}
