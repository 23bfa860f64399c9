
#include "host/control/forwarding.h"
#include "lib/base/text.h"
#include "lib/policy/units.h"
#include "programs/cli/cli.h"

static struct forwarder forwarder;

static const struct flag flags[] = {
    {0, "anyone", NULL, "Let every user of this host connect (default: only you)", FLAG_SWITCH,
     &forwarder.anyone},
    {0, "json", NULL, "Print one JSON object", FLAG_SWITCH, &forwarder.json},
    {0},
};

static bool forward_main(struct invocation *invocation, struct error *error)
{
    char **operands = invocation->operands.items;
    uint32_t port;
    if (!parse_count(operands[2] ?: "0", 0, UINT16_MAX, &port))
        return fail(error,
                    "%s is not a port; give a number up to 65535, which is always on 127.0.0.1",
                    operands[2]);
    if (invocation->emulate) {
        say("this port is on the emulated host's own loopback; reach it with `cordon emulate -- "
            "COMMAND`");
        return forward_to_emulated_host(invocation, false, false, error);
    }
    forwarder.name = operands[0];
    forwarder.expose = operands[1];
    return forward(&forwarder, port, error);
}

const struct command_spec forward_command = {
    .name = "forward",
    .usage = "[--anyone] [--json] NAME EXPOSE [PORT]",
    .summary = "Lead a loopback port to one that a sandbox's policy exposes, until either ends",
    .flags = flags,
    .operands = {2, 3},
    .run = forward_main,
};
