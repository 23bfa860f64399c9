/* Usage: start-dial PLAN OTHER-HALF
 * Starts the dialling half with those two descriptors, as a supervisor does. It sends the half's
 * process id and control socket over its stdin, and exits as the half did. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/jail/spawn.h"
#include "lib/protocol/gateway.h"

static bool hand_over(struct helper *helper)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){&helper->pid, sizeof helper->pid},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    struct cmsghdr *header = (struct cmsghdr *)control;
    *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &helper->control, sizeof(int));
    return sendmsg(STDIN_FILENO, &message, 0) > 0;
}

int main(int argc, char **argv)
{
    INVARIANT(argc == 3);
    const int fds[] = {(int)strtol(argv[1], NULL, 10), (int)strtol(argv[2], NULL, 10)};
    struct dial_job job = {0};
    struct helper_spec spec = {.program = "../cordon-gateway-dial",
                               .job = &job,
                               .job_size = sizeof job,
                               .fds = fds,
                               .fd_count = COUNT_OF(fds)};
    struct helper helper;
    struct error error;
    if (!helper_start_on_network(&helper, &spec, &error)) {
        say("%s", error.message);
        return STATUS_FAILED;
    }
    int status;
    INVARIANT(hand_over(&helper) && close(helper.control) == 0 && close(fds[1]) == 0 &&
              waitpid(helper.pid, &status, 0) == helper.pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status);
}
