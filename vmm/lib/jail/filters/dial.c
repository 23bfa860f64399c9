/* What the gateway's dialling half may call. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "lib/jail/filters/rules.h"

#define SOCKET(family, type) \
    ALLOW_IF_BOTH(socket, HAS(0, UINT32_MAX, family), \
                  HAS(1, ~(uint32_t)(SOCK_NONBLOCK | SOCK_CLOEXEC), type))

#define DIALLING \
    SOCKET(AF_INET, SOCK_STREAM),                                   /* upstreams */ \
        SOCKET(AF_INET6, SOCK_STREAM), SOCKET(AF_INET, SOCK_DGRAM), /* name servers */ \
        SOCKET(AF_INET6, SOCK_DGRAM), ALLOW(connect)
#define READING_A_RECORDING ALLOW(preadv), ALLOW(lseek)

static const struct rule dial[] = {DIALLING, END}, replaying[] = {READING_A_RECORDING, END};
static const struct rule recording[] = {DIALLING,     READING_A_RECORDING, ALLOW(pwritev),
                                        ALLOW(flock), ALLOW(ftruncate),    END};

static const struct rule serving[] = {
    ALLOW(setsockopt),  /* no delay; small buffers; a reset on close */
    ALLOW(getsockopt),  /* how a connect ended */
    ALLOW(getsockname), /* newer versions of c-ares note their own address */
    ALLOW(shutdown),
    ALLOW(close),
    ALLOW_IF(fcntl, 1, UINT32_MAX, F_GETFL), /* sockets are made not to block */
    ALLOW_IF(fcntl, 1, UINT32_MAX, F_SETFL),
    ALLOW_IF(fcntl, 1, UINT32_MAX, F_SETFD),
    ALLOW(read),
    ALLOW(write),
    ALLOW(writev),   /* events; DNS over TCP */
    ALLOW(sendto),   /* notices; DNS */
    ALLOW(recvfrom), /* orders; DNS */
    ALLOW(recvmsg),  /* a request, with its stream */
    ALLOW(epoll_ctl),
    ALLOW(epoll_pwait),
    ALLOW(clock_gettime), /* these two, where the vDSO cannot read the host's clock */
    ALLOW(gettimeofday),
    ALLOW(getrandom),
    ALLOW(rt_sigprocmask), /* glibc's getrandom, from 2.41 */
    ALLOW(getpid),         /* OpenSSL's generator looks out for a fork */
    ALLOW(futex),          /* its one-time set-ups */
    ALLOW(sysinfo),        /* qsort asks how much memory there is */
    ALLOW(brk),
    ALLOW_IF(mmap, 2, PROT_EXEC, 0),
    ALLOW(mremap),
    ALLOW(munmap),
    ALLOW(restart_syscall),
    ALLOW(exit_group),
    END,
};

const struct filter dial_filters[] = {
    {"dial", dial, serving},
    {"recording_dial", recording, serving},
    {"replaying_dial", replaying, serving},
    {0},
};
