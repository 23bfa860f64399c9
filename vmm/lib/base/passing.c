#include "lib/base/passing.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/error.h"

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PASSED_MAX * sizeof(int))];
};

ssize_t passing_send(int socket, const void *bytes, size_t size, const int *fds, size_t count)
{
    INVARIANT(count <= PASSED_MAX);
    union rights rights = {.bytes = {0}};
    rights.header = (struct cmsghdr){CMSG_LEN(count * sizeof *fds), SOL_SOCKET, SCM_RIGHTS};
    memcpy(rights.bytes + CMSG_LEN(0), fds, count * sizeof *fds);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = count ? CMSG_SPACE(count * sizeof *fds) : 0};
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t passing_receive(int socket, void *bytes, size_t size, int *fds, size_t room, int *flags)
{
    INVARIANT(room <= PASSED_MAX);
    union rights rights = {.bytes = {0}};
    /* Its padding would have room for one more descriptor. */
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_LEN(room * sizeof *fds)};
    ssize_t got = recvmsg(socket, &message, *flags | MSG_CMSG_CLOEXEC);
    *flags = message.msg_flags;
    memset(fds, -1, room * sizeof *fds);
    if (got >= 0 && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, rights.bytes + CMSG_LEN(0), rights.header.cmsg_len - CMSG_LEN(0));
    return got;
}
