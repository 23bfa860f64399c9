#include "lib/base/loop.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/heap.h"

void turn_watch(struct turn *turn, int fd, short events)
{
    if (fd >= 0)
        *ARRAY_PUSH(turn->watched, turn->count) = (struct pollfd){.fd = fd, .events = events};
}

void turn_wake_at(struct turn *turn, int64_t deadline)
{
    if (deadline < turn->deadline)
        turn->deadline = deadline;
}

void turn_wait(struct turn *turn)
{
    struct timespec timeout = timespec_of(time_until(turn->deadline));
    int ready = ppoll(turn->watched, turn->count, turn->deadline == NEVER ? NULL : &timeout, NULL);
    INVARIANT(ready >= 0 || errno == EINTR || errno == ENOMEM);
}

bool turn_ready(const struct turn *turn, int fd, short events)
{
    for (size_t i = 0; i < turn->count; i++)
        if (turn->watched[i].fd == fd &&
            turn->watched[i].revents & (events | POLLHUP | POLLERR | POLLNVAL))
            return true;
    return false;
}

void turn_free(struct turn *turn)
{
    free(turn->watched);
}

int signals_open(const int *signals)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *signals; signals++) {
        /* What our parent chose to ignore, as nohup does, stays ignored. */
        struct sigaction current;
        if (sigaction(*signals, NULL, &current) == 0 && current.sa_handler != SIG_IGN)
            sigaddset(&set, *signals);
    }
    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (fd >= 0)
        sigprocmask(SIG_BLOCK, &set, NULL);
    return fd;
}

int signals_next(int fd)
{
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

void signals_reset(void)
{
    static const int may_be_ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(may_be_ignored); i++)
        signal(may_be_ignored[i], SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool signal_stops(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

int signals_pending_stop(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (int number = SIGHUP; number <= SIGTERM; number++)
        if (signal_stops(number) && sigismember(&pending, number))
            return number;
    return 0;
}
