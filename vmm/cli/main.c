#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "audit/json.h"
#include "base/descriptor.h"
#include "base/status.h"
#include "base/version.h"
#include "cli/cli.h"

static bool is_one_of(const char *word, const char *const *list)
{
    while (*list && strcasecmp(*list, word) != 0)
        list++;
    return *list;
}

static bool read_emulate_variable(bool *emulate, struct error *error)
{
    const char *value = getenv("CORDON_EMULATE") ?: "";
    *emulate = is_one_of(value, (const char *[]){"1", "true", "yes", NULL});
    return *emulate || is_one_of(value, (const char *[]){"", "0", "false", "no", NULL}) ||
           fail(error, "CORDON_EMULATE is %s; set it to 1 or 0", value);
}

static int dispatch(struct invocation invocation)
{
    const struct command_spec *command = &cordon_command;
    bool wants_help = false;
    struct error error;
    while (command->subcommands && *invocation.words) {
        const char *word = *invocation.words++;
        if (is_one_of(word, (const char *[]){"--help", "-h", "help", NULL}))
            wants_help = true;
        else if (!(command = command_find(command, word, &error)))
            return refuse(&error);
    }
    if (wants_help || command->subcommands) {
        command_print_help(command, wants_help ? stdout : stderr);
        return wants_help ? 0 : STATUS_FAILED;
    }
    invocation.command = command;
    invocation.words--;
    return command->run(&invocation);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    json_use_checked_heap();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);

    struct invocation invocation = {.words = argv + (argc > 0)};
    struct error error;
    if (!read_emulate_variable(&invocation.emulate, &error))
        return refuse(&error);
    invocation.words += skip_emulate_flags(invocation.words, &invocation.emulate);

    const char *first = invocation.words[0] ?: "";
    if (is_one_of(first, (const char *[]){"--version", "version", NULL}))
        return print_line("cordon " CORDON_VERSION, &error) ? 0 : refuse(&error);
    return strcmp(first, "__complete") == 0 ? complete_main(&invocation) : dispatch(invocation);
}
