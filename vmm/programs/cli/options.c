#include "programs/cli/options.h"

#include <string.h>

#include "host/control/registry.h"
#include "lib/protocol/terminal.h"
#include "programs/cli/variables.h"

struct options options;

/* As in Docker, -e wins over a file. */
static bool take_variables(struct error *error)
{
    struct string_list *environment = &options.command.environment;
    for (size_t i = 0; i < options.variable_files.count; i++)
        if (!variables_read(environment, options.variable_files.items[i], error))
            return false;
    for (size_t i = 0; i < options.variables.count; i++)
        if (!variables_add(environment, options.variables.items[i], error))
            return false;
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
    if (options.start.record && options.start.replay)
        return fail(error, "--record and --replay exclude each other; give one");
    options.command.size = terminal_size();
    return (!options.start.name || registry_check_name(options.start.name, error)) &&
           take_variables(error);
}
