#include "jailed/packets/dialler.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "lib/base/descriptor.h"
#include "lib/base/passing.h"

int dialler_ask(uint64_t id, struct ends ends, const char *name)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    struct dial_request request = {.id = id, .address = ends.address, .port = ends.port};
    snprintf(request.name, sizeof request.name, "%s", name ?: "");
    return passing_send(GATEWAY_FD_OTHER_HALF, &request, sizeof request, &theirs, 1) < 0
               ? -1
               : descriptor_take(&ours);
}

enum hearing dialler_hear(struct dial_notice *notice)
{
    ssize_t size = recv(GATEWAY_FD_OTHER_HALF, notice, sizeof *notice, MSG_DONTWAIT | MSG_TRUNC);
    if (size == sizeof *notice)
        return HEARD_NOTICE;
    return size < 0 && errno == EAGAIN ? HEARD_NOTHING : HEARD_END;
}
