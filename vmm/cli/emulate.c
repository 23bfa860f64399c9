#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/architecture.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/places.h"
#include "base/status.h"
#include "cli/cli.h"
#include "emulate/client.h"

struct values {
    const char *architecture;
    bool uplink, stop;
};

static const struct flag flags[] = {
    {0, "arch", "arm64|x86-64", "Its architecture (default: this machine's)", FLAG_VALUE,
     offsetof(struct values, architecture)},
    {0, "uplink", NULL, "Start it with a way to the network", FLAG_SWITCH,
     offsetof(struct values, uplink)},
    {0, "stop", NULL, "End it, and all that runs in it", FLAG_SWITCH,
     offsetof(struct values, stop)},
    {0},
};

int forward_to_emulated_host(const struct invocation *invocation, bool forward_stdin, bool terminal,
                             struct error *error)
{
    AUTO_STRINGS struct string_list arguments = {0};
    AUTO_FREE char *program = read_link(AT_FDCWD, "/proc/self/exe");
    string_list_add(&arguments, program ?: "cordon");
    for (char **word = invocation->words; *word; word++)
        string_list_add(&arguments, *word);
    return emulated_run(&(struct emulated_command){.model = own_host_model(),
                                                   .arguments = &arguments,
                                                   .forward_stdin = forward_stdin,
                                                   .terminal = terminal},
                        error);
}

int run_in_emulated_host(const struct invocation *invocation)
{
    struct error error;
    int status = forward_to_emulated_host(invocation, false, false, &error);
    return status < 0 ? refuse(&error) : status;
}

static int execute_here(char *const *arguments)
{
    struct error error;
    signals_reset();
    execvp(arguments[0], arguments);
    int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
    error_set_errno(&error, "cannot run %s", arguments[0]);
    refuse(&error);
    return status;
}

static int emulate_main(const struct invocation *invocation)
{
    struct values values = {0};
    AUTO_STRINGS struct string_list arguments = {0};
    struct error error;
    if (!flags_parse(&emulate_command, invocation, &values, &arguments, &error))
        return refuse(&error);
    if (values.stop == (arguments.count > 0) || (values.stop && values.uplink))
        return refuse(&(struct error){
            "write `cordon emulate [--uplink] -- COMMAND`, or `cordon emulate --stop`"});
    const struct host_model *model =
        host_model_named(values.architecture ?: ARCHITECTURE_NAME, &error);
    if (!model)
        return refuse(&error);
    if (values.stop)
        return emulated_stop(model, &error) ? 0 : refuse(&error);
    if (in_emulated_host() && model == own_host_model())
        return execute_here(arguments.items);
    int status = emulated_run(
        &(struct emulated_command){model, &arguments, true, true, values.uplink}, &error);
    return status < 0 ? refuse(&error) : status;
}

const struct command_spec emulate_command = {
    .name = "emulate",
    .usage = "[--arch arm64] [--uplink] -- COMMAND [ARGUMENT...] | [--arch arm64] --stop",
    .summary = "Run any command in the emulated host, for machines without hardware KVM",
    .flags = flags,
    .run = emulate_main,
};
