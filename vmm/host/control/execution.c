#include "host/control/execution.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "host/control/client.h"
#include "lib/base/descriptor.h"
#include "lib/formats/exact.h"
#include "lib/formats/json.h"
#include "lib/protocol/pump.h"
#include "lib/protocol/terminal.h"

static json_t *size_json(struct terminal_size size)
{
    return json_pack("[ii]", (int)size.rows, (int)size.columns);
}

static json_t *describe(const struct command_options *command)
{
    uint64_t milliseconds = (uint64_t)((command->timeout + MILLISECOND - 1) / MILLISECOND);
    return json_pack("{so so so so sb sb so sb so}", "argv", exact_json_list(&command->arguments),
                     "env", exact_json_list(&command->environment), "workdir",
                     exact_json(command->folder), "user", exact_json(command->user), "stdin",
                     command->forward_stdin, "tty", command->terminal, "size",
                     size_json(command->size), "detach", command->detached, "timeout_ms",
                     json_limit(milliseconds));
}

/* Only this process reads a stdin that it may share: job control then holds for a terminal, and no
 * other reader of a pipe can leave the supervisor blocked. Returns the descriptor to hand over. */
static int open_stdin(struct pump *pump, bool forwarded)
{
    struct stat status;
    int ends[2];
    if (!forwarded || (fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode)))
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *pump = pump_open(endpoint_share(STDIN_FILENO, O_RDONLY), endpoint_own(ends[1]));
    AUTO_CLOSE int reader = ends[0];
    return pump->from.fd < 0 ? -1 : descriptor_take(&reader);
}

static json_t *attend(struct connection *connection, struct pump *pump, int signals)
{
    json_t *answer;
    while (!(answer = connection_receive(connection)) && !connection->closed) {
        TURN(turn);
        connection_watch(connection, &turn);
        pump_watch(pump, &turn);
        turn_watch(&turn, signals, POLLIN);
        turn_wait(&turn);
        connection_advance(connection, &turn);
        pump_advance(pump, &turn);
        int number = turn_ready(&turn, signals, POLLIN) ? signals_next(signals) : 0;
        if (number)
            connection_send(connection, number == SIGWINCH
                                            ? json_pack("{so}", "size", size_json(terminal_size()))
                                            : json_pack("{si}", "signal", number));
    }
    return answer;
}

json_t *control_execute(const char *name, const struct command_options *command,
                        struct error *error)
{
    AUTO_CONNECTION struct connection connection = NO_CONNECTION;
    if (command->detached)
        return control_ask(&connection, name, "exec", describe(command), error);

    __attribute__((cleanup(pump_close))) struct pump pump = pump_open(NO_ENDPOINT, NO_ENDPOINT);
    AUTO_CLOSE int signals = signals_open(forwarded_signals);
    AUTO_CLOSE int input = open_stdin(&pump, command->forward_stdin);
    if (signals < 0 || input < 0) {
        error_set_errno(error, "cannot prepare the command");
        return NULL;
    }
    if (command->terminal && command->forward_stdin)
        terminal_enter_raw();
    bool asked = control_request(&connection, name, "exec", describe(command),
                                 (int[]){input, STDOUT_FILENO, STDERR_FILENO}, STREAM_COUNT, error);
    descriptor_close(&input);
    json_t *answer = asked ? attend(&connection, &pump, signals) : NULL;
    terminal_restore();
    return asked ? control_check(answer, name, error) : NULL;
}
