#include "programs/cli/options.h"

#include <string.h>

#include "host/control/registry.h"
#include "lib/protocol/terminal.h"

struct options options;

static bool take_variables(struct error *error)
{
    for (size_t i = 0; i < options.variables.count; i++) {
        const char *variable = options.variables.items[i];
        if (variable[0] == '=')
            return fail(error, "-e %s has no name; write -e NAME=VALUE", variable);
        if (!strchr(variable, '=') && !getenv(variable))
            continue;
        AUTO_FREE char *assignment = strchr(variable, '=')
                                         ? heap_string(variable)
                                         : heap_format("%s=%s", variable, getenv(variable));
        string_list_add(&options.command.environment, assignment);
    }
    return true;
}

bool options_check(struct error *error)
{
    const char *timeout = options.timeout;
    /* As with timeout(1), a bare number is seconds. */
    AUTO_FREE char *duration =
        timeout ? heap_format("%s%s", timeout, timeout[strspn(timeout, "0123456789.")] ? "" : "s")
                : NULL;
    if (duration && !parse_duration(duration, &options.command.timeout, error))
        return fail_within(error, "--timeout");
    if (options.command.folder && options.command.folder[0] != '/')
        return fail(error, "-w %s is not an absolute path in the guest; start it with /",
                    options.command.folder);
    for (size_t i = 0; i < options.start.labels.count; i++) {
        const char *label = options.start.labels.items[i];
        if (label[0] == '=' || !strchr(label, '='))
            return fail(error, "--label %s is not a label; write --label KEY=VALUE", label);
    }
    options.command.size = terminal_size();
    return (!options.start.name || registry_check_name(options.start.name, error)) &&
           take_variables(error);
}
