#include <string.h>

#include "cli/cli.h"
#include "control/client.h"

static const struct flag flags[] = {{0}};

static int egress_main(const struct invocation *invocation)
{
    AUTO_STRINGS struct string_list words = {0};
    struct error error;
    if (!flags_parse(&egress_command, invocation, NULL, &words, &error))
        return refuse(&error);
    bool opening = strcmp(words.items[1], "open") == 0;
    if (!opening && strcmp(words.items[1], "close") != 0) {
        error_set(&error, "%s is not open or close; write `cordon egress %s`", words.items[1],
                  egress_command.usage);
        return refuse(&error);
    }
    if (invocation->emulate)
        return run_in_emulated_host(invocation);
    return control_tell(words.items[0], "egress",
                        json_pack("{so sb}", "rule", json_text(words.items[2]), "open", opening),
                        &error)
               ? 0
               : refuse(&error);
}

const struct command_spec egress_command = {
    .name = "egress",
    .usage = "NAME open|close RULE",
    .summary = "Switch a rule that a sandbox's policy declares; closing cuts its connections",
    .flags = flags,
    .operands = {3, 3},
    .run = egress_main,
};
