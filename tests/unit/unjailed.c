/* Starts a helper as a fork of the test, with no jail, so that it is under the sanitizers too. */

#define main scan_main
int scan_main(void);
#include "jailed/scan/main.c" /* NOLINT(bugprone-suspicious-include) */
#undef main
#define main restore_main
int restore_main(void);
#include "jailed/restore/main.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "lib/base/tool.h"
#include "lib/jail/spawn.h"

const struct sock_fprog plain_filter;

bool jail_enter(struct waivers waivers, struct rights rights, struct error *error)
{
    return true;
}

bool jail_seal(const struct sock_fprog *filter, struct error *error)
{
    return true;
}

bool helper_start(struct helper *helper, const struct helper_spec *spec, struct error *error)
{
    bool scans = strcmp(spec->program, "cordon-scan") == 0;
    int ends[2], fds[16] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    INVARIANT((scans || strcmp(spec->program, "cordon-restore") == 0) &&
              socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 &&
              write_all(ends[0], &spec->waivers, sizeof spec->waivers));
    fds[HELPER_FD_CONTROL] = ends[1];
    memcpy(fds + HELPER_FD_CONTROL + 1, spec->fds, spec->fd_count * sizeof *fds);
    signal(SIGPIPE, SIG_IGN);
    *helper = (struct helper){spec->program, fork(), ends[0], .testimony = -1};
    if (helper->pid == 0) {
        size_t count = HELPER_FD_CONTROL + 1 + spec->fd_count;
        INVARIANT(arrange_descriptors(fds, count) && close_range((unsigned)count, ~0U, 0) == 0);
        _exit(scans ? scan_main() : restore_main());
    }
    close(ends[1]);
    return true;
}
