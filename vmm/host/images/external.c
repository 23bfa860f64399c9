#include "host/images/external.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "lib/base/status.h"
#include "lib/base/tool.h"

/* For an interrupted engine to remove its containers and mounts. */
#define GRACE_TIME (10 * SECOND)
#define SIZE_CHECK_INTERVAL (100 * MILLISECOND)

enum { KEPT_OUTPUT = 3, KEPT_FOLDER, KEPT_INPUT };

struct relay {
    int pipe;
    bool quiet;
    char line[700];
    size_t length;
    char last_line[700];
};

void external_add_flag(struct string_list *words, const char *name, const char *value)
{
    AUTO_FREE char *word = value ? heap_format("--%s=%s", name, value) : NULL;
    if (word)
        string_list_add(words, word);
}

static void prepare_child(void)
{
    if (dup2(KEPT_OUTPUT, STDOUT_FILENO) < 0 ||
        (fcntl(KEPT_FOLDER, F_GETFD) >= 0 && fchdir(KEPT_FOLDER) < 0) ||
        (fcntl(KEPT_INPUT, F_GETFD) >= 0 && dup2(KEPT_INPUT, STDIN_FILENO) < 0))
        _exit(STATUS_FAILED);
    close_range(KEPT_OUTPUT, KEPT_INPUT, 0);
}

static void end_line(struct relay *relay)
{
    if (relay->length == 0)
        return;
    AUTO_FREE char *escaped = text_escape(relay->line, relay->length, ESCAPE_CONTROLS);
    if (!relay->quiet)
        fprintf(stderr, "  %s\n", escaped);
    snprintf(relay->last_line, sizeof relay->last_line, "%s", escaped);
    relay->length = 0;
}

/* Returns whether there was anything. */
static bool relay_some(struct relay *relay)
{
    char block[4096];
    ssize_t size = read(relay->pipe, block, sizeof block);
    if (size == 0)
        descriptor_close(&relay->pipe);
    for (ssize_t i = 0; i < size; i++) {
        bool ends = block[i] == '\n' || block[i] == '\r';
        if (!ends)
            relay->line[relay->length++] = (char)(block[i] == '\t' ? ' ' : block[i]);
        if (ends || relay->length == sizeof relay->line)
            end_line(relay);
    }
    return size > 0;
}

static bool has_written_too_much(const struct external *external)
{
    struct stat status;
    return external->output_max && fstat(external->output, &status) == 0 &&
           (uint64_t)status.st_size >= external->output_max;
}

/* The pipe's end is no sign of the child's: a rootless engine leaves a process behind. */
static void relay_until_exit(struct import *import, const struct external *external,
                             struct relay *relay, pid_t child)
{
    AUTO_CLOSE int exit_notice = (int)syscall(SYS_pidfd_open, child, 0);
    for (int64_t deadline = NEVER;
         exit_notice >= 0 && clock_now() < deadline && !has_written_too_much(external);) {
        TURN(turn);
        turn_watch(&turn, relay->pipe, POLLIN);
        turn_watch(&turn, exit_notice, POLLIN);
        turn_watch(&turn, deadline == NEVER ? import->signals : -1, POLLIN);
        turn_wake_at(&turn, deadline);
        turn_wake_at(&turn, external->output_max ? deadline_after(SIZE_CHECK_INTERVAL) : NEVER);
        turn_wait(&turn);
        if (turn_ready(&turn, import->signals, POLLIN)) {
            kill(-child, SIGTERM);
            deadline = deadline_after(GRACE_TIME);
        }
        if (!relay_some(relay) && turn_ready(&turn, exit_notice, POLLIN))
            break;
    }
    end_line(relay);
}

bool external_run(struct import *import, const struct external *external, struct error *error)
{
    const char *program = path_name(external->arguments[0]);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot start %s", program);
    struct relay relay = {.pipe = ends[0], .quiet = import->quiet || external->is_quiet};
    AUTO_CLOSE int writer = ends[1];
    const int kept[] = {external->output < 0 ? writer : external->output,
                        external->in_work_folder ? import->work.folder : -1,
                        external->input ? *external->input : -1};
    import_clear_progress(import);
    pid_t child = descriptor_set_nonblocking(relay.pipe)
                      ? tool_start(external->arguments, writer, kept, COUNT_OF(kept), prepare_child)
                      : -1;
    bool started = child > 0 || fail_errno(error, "cannot start %s", program);
    descriptor_close(&writer);
    if (started)
        relay_until_exit(import, external, &relay, child);
    descriptor_close(&relay.pipe);
    int status = child_end(&child);
    if (!started || !import_await(import, -1, error))
        return false;
    error_set(error, "%s", *relay.last_line ? relay.last_line : "it gave no reason");
    return status == 0 || (!external->is_unnamed && fail_within(error, "%s failed", program));
}
