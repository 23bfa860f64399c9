/* What the gateway's packet half may call. */
#include <sys/mman.h>
#include <sys/socket.h>

#include "lib/jail/filters/rules.h"

static const struct rule packets[] = {
    ALLOW(ppoll),
    ALLOW(recvmmsg), /* frames, and the packets of peers */
    ALLOW(sendmmsg),
    ALLOW(writev),   /* events */
    ALLOW(sendmsg),  /* requests to the dialling half */
    ALLOW(recvfrom), /* and its notices */

    /* A stream for each connection. A datagram socket could send to any other by its name. */
    ALLOW_IF_BOTH(socketpair, HAS(0, UINT64_MAX, AF_UNIX),
                  HAS(1, UINT64_MAX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)),
    ALLOW(epoll_ctl),
    ALLOW(epoll_pwait),
    ALLOW(read),
    ALLOW(write),
    ALLOW(shutdown),
    ALLOW(close),

    ALLOW(brk),
    ALLOW_IF(mmap, 2, PROT_EXEC, 0),
    ALLOW(mremap),
    ALLOW(munmap),
    ALLOW(clock_gettime), /* where the vDSO cannot tell the time */
    ALLOW(restart_syscall),
    ALLOW(exit_group),
    END,
};

const struct filter packets_filters[] = {
    {"packets", packets, NULL},
    {0},
};
