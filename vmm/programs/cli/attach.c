#include "programs/cli/attach.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/control/registry.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

#define KEEP "keep "

enum { LINE_LENGTH_MAX = 256 };

static bool is_held(const struct launch *launch)
{
    return launch->tether.held >= 0;
}

static bool any_is_left(struct launch *launches, size_t count)
{
    bool left = false;
    for (struct launch *launch = launches; launch < launches + count; launch++) {
        if (is_held(launch) && waitpid(launch->pid, NULL, WNOHANG) != 0)
            tether_untie(&launch->tether);
        left |= is_held(launch);
    }
    return left;
}

static void obey(const char *line, struct launch *launches, size_t count)
{
    for (size_t i = 0; strncmp(line, KEEP, strlen(KEEP)) == 0 && i < count; i++) {
        if (strcmp(line + strlen(KEEP), launches[i].name) == 0) {
            tether_untie(&launches[i].tether);
            return;
        }
    }
    say("that line is not understood; write `" KEEP "NAME`, or end stdin to stop the sandboxes");
}

/* Returns the signal that ended the wait, or 0. */
static int hold(struct launch *launches, size_t count)
{
    AUTO_CLOSE int signals = signals_open((const int[]){SIGINT, SIGTERM, SIGHUP, SIGCHLD, 0});
    char line[LINE_LENGTH_MAX + 1];
    for (size_t length = 0; any_is_left(launches, count);) {
        TURN(turn);
        turn_watch(&turn, STDIN_FILENO, POLLIN);
        turn_watch(&turn, signals, POLLIN);
        turn_wait(&turn);
        int number = signals_next(signals);
        if (number && number != SIGCHLD)
            return number;
        if (!turn_ready(&turn, STDIN_FILENO, POLLIN))
            continue;
        ssize_t got = read(STDIN_FILENO, &line[length], 1);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            break;
        if (got > 0 && line[length] == '\n') {
            line[length] = '\0';
            obey(line, launches, count);
            length = 0;
        } else if (got > 0 && length < LINE_LENGTH_MAX) {
            length++;
        }
    }
    return 0;
}

int attach(struct launch *launches, size_t count, struct snapshot *snapshot, int status)
{
    for (size_t i = 0; snapshot && i < PART_COUNT; i++)
        descriptor_close(&snapshot->parts[i]);
    int number = status == 0 ? hold(launches, count) : 0;
    struct error ignored;
    AUTO_CLOSE int registry = registry_open(&ignored);
    any_is_left(launches, count);
    for (size_t i = 0; i < count; i++)
        if (is_held(&launches[i]))
            kill(launches[i].pid, SIGTERM);
    for (struct launch *launch = launches; launch < launches + count; launch++) {
        if (is_held(launch) && waitpid(launch->pid, NULL, 0) == launch->pid)
            entry_remove_if_over(registry, launch->name);
        tether_untie(&launch->tether);
    }
    return number ? STATUS_SIGNAL_BASE + number : status;
}
