#include "host/container/hooks.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/container/config.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/loop.h"
#include "lib/base/tool.h"
#include "lib/formats/exact.h"
#include "lib/formats/json.h"

static pid_t start(const json_t *hook, int state, int log)
{
    AUTO_STRINGS struct string_list arguments = {0};
    AUTO_STRINGS struct string_list environment = {0};
    const char *path = config_text(hook, "path");
    exact_texts(config_at(hook, "args"), &arguments);
    exact_texts(config_at(hook, "env"), &environment);
    if (arguments.count == 0)
        string_list_add(&arguments, path);
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    signals_reset();
    if (arrange_descriptors((int[]){state, log, log}, 3) && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
        getppid() == parent)
        execve(path, arguments.items, environment.items ?: environ);
    perror("cannot run it");
    _exit(1);
}

static bool run(const json_t *hook, const json_t *state, struct error *error)
{
    AUTO_FREE char *line = json_line(state);
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, line);
    AUTO_CLOSE int input = memory_file_of(&text);
    AUTO_CLOSE int log = memfd_create("hook", MFD_CLOEXEC);
    pid_t child = input < 0 || log < 0 ? -1 : start(hook, input, log);
    if (child < 0)
        return fail_errno(error, "cannot start it");
    AUTO_CLOSE int process = process_open(child);
    int64_t deadline = deadline_after(config_number(hook, "timeout") * SECOND);
    bool ended = false;
    while (process >= 0 && !ended && clock_now() < deadline) {
        TURN(turn);
        turn_watch(&turn, process, POLLIN);
        turn_wake_at(&turn, deadline);
        turn_wait(&turn);
        ended = turn_ready(&turn, process, POLLIN);
    }
    if (child_end(&child) == 0)
        return true;
    char output[512] = {0};
    ssize_t size = pread(log, output, sizeof output - 1, 0);
    if (size > 0 && output[size - 1] == '\n')
        output[size - 1] = '\0';
    return fail(error, "it %s%s%s", ended ? "failed" : "ran past its timeout", size > 0 ? ": " : "",
                output);
}

bool hooks_run(const struct container *container, const char *kind, enum status status,
               struct error *error)
{
    CONFIG_EACH(hook, config_at(container->record, "hooks"), kind)
    {
        json_auto_t *state = container_state(container, status);
        if (!run(hook, state, error))
            return fail_within(error, "the %s hook %s", kind, config_text(hook, "path"));
    }
    return true;
}
