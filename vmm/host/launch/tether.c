#include "host/launch/tether.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

bool tether_open(struct tether *tether, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    *tether = (struct tether){ends[0], ends[1]};
    return true;
}

bool tether_tie(const struct tether *tether)
{
    return tether->watched < 0 || (fcntl(tether->watched, F_SETOWN, getpid()) == 0 &&
                                   fcntl(tether->watched, F_SETSIG, SIGTERM) == 0 &&
                                   fcntl(tether->watched, F_SETFL, O_ASYNC) == 0);
}

void tether_untie(struct tether *tether)
{
    if (tether->watched >= 0)
        fcntl(tether->watched, F_SETFL, 0);
    descriptor_close(&tether->watched);
    descriptor_close(&tether->held);
}
