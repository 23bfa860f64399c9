#include "host/container/stand_in.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "host/container/client.h"
#include "host/container/config.h"
#include "host/container/resources.h"
#include "host/container/view.h"
#include "host/sandbox/result.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/protocol/terminal.h"

/* The guest's terminal does the echoing and editing, so this one passes every byte as it is. */
static bool make_terminal(struct stand_in *stand_in, const json_t *process, int master)
{
    struct winsize size = {.ws_row = (uint16_t)config_number(process, "consoleSize.height"),
                           .ws_col = (uint16_t)config_number(process, "consoleSize.width")};
    struct termios modes;
    if (master < 0 || unlockpt(master) < 0 || ioctl(master, TIOCSWINSZ, &size) < 0 ||
        tcgetattr(master, &modes) < 0)
        return false;
    cfmakeraw(&modes);
    stand_in->terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    return stand_in->terminal >= 0 && tcsetattr(master, TCSANOW, &modes) == 0;
}

bool stand_in_open_terminal(struct stand_in *stand_in, const json_t *process,
                            const char *console_socket, struct error *error)
{
    if (!json_is_true(config_at(process, "terminal")))
        return !console_socket ||
               fail(error,
                    "--console-socket is given, but the process has no terminal; leave it out");
    stand_in->uses_own_terminal = !console_socket;
    if (!console_socket)
        return !stand_in->detached ||
               fail(error,
                    "the process has a terminal, and nobody to hold it; give --console-socket");
    AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (!make_terminal(stand_in, process, master))
        return fail_errno(error, "cannot make a terminal");
    AUTO_FREE char *above = path_parent(console_socket);
    AUTO_CLOSE int folder = open(above, O_PATH | O_CLOEXEC);
    AUTO_CONNECTION struct connection engine =
        connection_open(socket_connect_in(folder, path_name(console_socket)));
    if (engine.fd < 0)
        return fail_errno(error, "cannot reach the console socket %s", console_socket);
    engine.unsent = (struct descriptor_set){{descriptor_take(&master)}, 1};
    connection_send(&engine, json_pack("{ss}", "type", "terminal"));
    return true;
}

bool stand_in_request(struct stand_in *stand_in, const struct container *container,
                      const char *request, json_t *fields, struct error *error)
{
    int fds[STREAM_COUNT];
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        fds[stream] = stand_in->terminal >= 0 ? stand_in->terminal : stream;
    return client_request(&stand_in->connection, container, request, fields, fds, STREAM_COUNT,
                          error);
}

static int open_all_signals(void)
{
    int numbers[NSIG] = {0};
    for (int number = 1; number < NSIG; number++)
        numbers[number - 1] = number;
    signals_reset();
    return signals_open(numbers);
}

static void pass_on(struct stand_in *stand_in, int number)
{
    struct winsize size;
    if (number != SIGWINCH || (stand_in->terminal < 0 && !stand_in->uses_own_terminal))
        connection_send(&stand_in->connection, json_pack("{si}", "signal", number));
    else if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        connection_send(&stand_in->connection,
                        json_pack("{s[ii]}", "size", size.ws_row, size.ws_col));
}

static int explain(struct stand_in *stand_in, json_t *result)
{
    if (!result) {
        say("the container's supervisor was killed, and its VM with it");
        return STATUS_SIGNAL_BASE + SIGKILL;
    }
    /* An engine has its own words for these, and a container's log is its own. */
    bool exhausted = strcmp(config_text(result, "outcome"), "out_of_memory") == 0;
    if (exhausted || strcmp(config_text(result, "outcome"), "stopped") == 0)
        json_object_del(result, "reason");
    int status = result_explain(result);
    if (exhausted && stand_in->owns_cgroup) {
        json_decref(connection_await(&stand_in->connection)); /* until the supervisor has gone */
        resources_exhaust_cgroup(stand_in->exhaustion);
    }
    return status;
}

static int attend(struct stand_in *stand_in, int signals)
{
    struct connection *connection = &stand_in->connection;
    json_auto_t *last = NULL;
    if (stand_in->terminal >= 0 || stand_in->uses_own_terminal)
        pass_on(stand_in, SIGWINCH);
    while (!(last = connection_receive(connection)) && !connection->closed) {
        TURN(turn);
        connection_watch(connection, &turn);
        turn_watch(&turn, signals, POLLIN);
        turn_wait(&turn);
        connection_advance(connection, &turn);
        for (int number; (number = signals_next(signals));)
            if (number != SIGPIPE)
                pass_on(stand_in, number);
    }
    return explain(stand_in, config_at(last, "result"));
}

/* As the pause program does. */
static int idle(int signals)
{
    for (int number = 0; number != SIGTERM && number != SIGINT; number = signals_next(signals))
        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, -1);
    return 0;
}

static bool settle(struct stand_in *stand_in, const struct container *container, pid_t parent,
                   struct error *error)
{
    int terminal = stand_in->terminal;
    setsid();
    if (!stand_in->detached && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        return fail(error, "its caller has gone");
    /* It hears of a new size only from its controlling terminal. */
    for (int stream = 0; terminal >= 0 && stream < STREAM_COUNT; stream++)
        if (dup2(terminal, stream) < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0)
            return fail_errno(error, "cannot take the terminal");
    if (stand_in->network >= 0 && setns(stand_in->network, CLONE_NEWNET) < 0)
        return fail_errno(error, "cannot enter the container's network namespace");
    stand_in->exhaustion = resources_prepare_exhaustion(stand_in->cgroup);
    return resources_join_cgroup(stand_in->cgroup, error) &&
           (!stand_in->plan || view_enter(stand_in->plan, error)) &&
           ((chdir("/") == 0 && container_take_role(container, stand_in->role)) ||
            fail_errno(error, "cannot lock the container's folder"));
}

bool stand_in_start(struct stand_in *stand_in, const struct container *container,
                    struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int news = ends[0];
    pid_t parent = getpid();
    stand_in->pid = fork();
    if (stand_in->pid == 0) {
        int signals = open_all_signals();
        *error = (struct error){0};
        bool settled = settle(stand_in, container, parent, error);
        if (!write_all(ends[1], error, sizeof *error) || !settled)
            _exit(STATUS_FAILED);
        _exit(stand_in->connection.fd < 0 ? idle(signals) : attend(stand_in, signals));
    }
    close(ends[1]);
    connection_close(&stand_in->connection);
    if (stand_in->pid < 0)
        return fail_errno(error, "cannot start a process");
    return (read_exact(news, error, sizeof *error) || fail(error, "its process was killed")) &&
           !error->message[0];
}

bool stand_in_write_pid(const struct stand_in *stand_in, const char *path, struct error *error)
{
    if (!path)
        return true;
    AUTO_FREE char *text = heap_format("%d", stand_in->pid);
    AUTO_FREE char *partial = heap_format("%s.new", path);
    AUTO_CLOSE int file =
        open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (file >= 0 && write_all(file, text, strlen(text)) && rename(partial, path) == 0)
        return true;
    error_set_errno(error, "cannot write the pid file %s", path);
    unlink(partial);
    return false;
}

int stand_in_await(const struct stand_in *stand_in)
{
    AUTO_CLOSE int signals = open_all_signals();
    int status;
    if (stand_in->uses_own_terminal)
        terminal_enter_raw();
    while (waitpid(stand_in->pid, &status, WNOHANG) == 0) {
        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, -1);
        int number = signals_next(signals);
        if (number && number != SIGCHLD)
            kill(stand_in->pid, number);
    }
    terminal_restore();
    return status_of_wait(status);
}

void stand_in_close(struct stand_in *stand_in)
{
    connection_close(&stand_in->connection);
    descriptor_close(&stand_in->terminal);
    descriptor_close(&stand_in->network);
}
