#include "gateway/packets/dialler.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/descriptor.h"

int dialler_ask(uint64_t id, struct ends ends, const char *name)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    struct dial_request request = {.id = id, .address = ends.address, .port = ends.port};
    snprintf(request.name, sizeof request.name, "%s", name ?: "");

    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof theirs)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof theirs);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &theirs, sizeof theirs);
    return sendmsg(GATEWAY_FD_OTHER_HALF, &message, MSG_DONTWAIT) < 0 ? -1 : descriptor_take(&ours);
}

enum hearing dialler_hear(struct dial_notice *notice)
{
    ssize_t size = recv(GATEWAY_FD_OTHER_HALF, notice, sizeof *notice, MSG_DONTWAIT | MSG_TRUNC);
    if (size == sizeof *notice)
        return HEARD_NOTICE;
    return size < 0 && errno == EAGAIN ? HEARD_NOTHING : HEARD_END;
}
