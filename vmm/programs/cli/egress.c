#include <string.h>

#include "host/control/client.h"
#include "lib/formats/json.h"
#include "programs/cli/cli.h"

static bool egress_main(struct invocation *invocation, struct error *error)
{
    char **words = invocation->operands.items;
    bool opening = strcmp(words[1], "open") == 0;
    if (!opening && strcmp(words[1], "close") != 0)
        return fail(error, "%s is not open or close; write `cordon egress %s`", words[1],
                    egress_command.usage);
    if (invocation->emulate)
        return forward_to_emulated_host(invocation, false, false, error);
    return control_tell(words[0], "egress",
                        json_pack("{so sb}", "rule", json_text(words[2]), "open", opening), error);
}

const struct command_spec egress_command = {
    .name = "egress",
    .usage = "NAME open|close RULE",
    .summary = "Switch a rule that a sandbox's policy declares; closing cuts its connections",
    .operands = {3, 3},
    .run = egress_main,
};
