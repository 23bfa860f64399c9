#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/architecture.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "programs/cli/cli.h"
#include "tools/emulate/client.h"

static struct {
    const char *architecture;
    bool uplink, stop;
} values;

static const struct flag flags[] = {
    {0, "arch", "arm64|x86-64", "Its architecture (default: this machine's)", FLAG_VALUE,
     &values.architecture},
    {0, "uplink", NULL, "Start it with a way to the network", FLAG_SWITCH, &values.uplink},
    {0, "stop", NULL, "End it, and all that runs in it", FLAG_SWITCH, &values.stop},
    {0},
};

bool forward_to_emulated_host(struct invocation *invocation, bool forward_stdin, bool terminal,
                              struct error *error)
{
    AUTO_STRINGS struct string_list arguments = {0};
    AUTO_FREE char *program = read_link(AT_FDCWD, "/proc/self/exe");
    string_list_add(&arguments, program ?: "cordon");
    for (char **word = invocation->words; *word; word++)
        string_list_add(&arguments, *word);
    invocation->status = emulated_run(&(struct emulated_command){.model = own_host_model(),
                                                                 .arguments = &arguments,
                                                                 .forward_stdin = forward_stdin,
                                                                 .terminal = terminal},
                                      error);
    return invocation->status >= 0;
}

static bool emulate_main(struct invocation *invocation, struct error *error)
{
    const struct string_list *arguments = &invocation->operands;
    if (values.stop == (arguments->count > 0) || (values.stop && values.uplink))
        return fail(error,
                    "write `cordon emulate [--uplink] -- COMMAND`, or `cordon emulate --stop`");
    const struct host_model *model =
        host_model_named(values.architecture ?: ARCHITECTURE_NAME, error);
    if (!model || values.stop)
        return model && emulated_stop(model, error);
    if (!in_emulated_host() || model != own_host_model()) {
        invocation->status = emulated_run(
            &(struct emulated_command){model, arguments, true, true, values.uplink}, error);
        return invocation->status >= 0;
    }
    signals_reset();
    execvp(arguments->items[0], arguments->items);
    invocation->status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
    say("cannot run %s: %s", arguments->items[0], strerror(errno));
    return true;
}

const struct command_spec emulate_command = {
    .name = "emulate",
    .usage = "[--arch arm64] [--uplink] -- COMMAND [ARGUMENT...] | [--arch arm64] --stop",
    .summary = "Run any command in the emulated host, for machines without hardware KVM",
    .flags = flags,
    .run = emulate_main,
};
