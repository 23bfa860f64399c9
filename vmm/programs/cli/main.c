#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "lib/base/descriptor.h"
#include "lib/base/places.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "programs/cli/cli.h"
#include "programs/cli/help.h"

static const struct flag flags[] = {
    {0, "emulate", NULL, "Run the command in the emulated host, as CORDON_EMULATE=1 does",
     FLAG_SWITCH, NULL},
    {0, "version", NULL, "Print the version", FLAG_SWITCH, NULL},
    {0},
};

static const struct command_spec *const commands[] = {
    &run_command,
    &start_command,
    &exec_command,
    &cp_command,
    &ls_command,
    &stop_command,
    &pause_command,
    &resume_command,
    &logs_command,
    &prune_command,
    &forward_command,
    &egress_command,
    &snapshot_command,
    &restore_command,
    &fork_command,
    &checkpoint_command,
    &rollback_command,
    &df_command,
    &image_command,
    &explain_command,
    &verify_command,
    &audit_command,
    &receipt_command,
    &diff_command,
    &suggest_command,
    &bench_command,
    &doctor_command,
    &emulate_command,
    &serve_command,
    &mcp_command,
    NULL,
};

const struct command_spec cordon_command = {
    .name = "",
    .usage = "[--emulate] COMMAND [FLAGS]",
    .summary = "Run a task in a microVM that can reach only what its policy declares",
    .flags = flags,
    .subcommands = commands,
};

size_t skip_emulate_flags(char *const *words, bool *emulate)
{
    size_t count = 0;
    while (words[count] && strcmp(words[count], "--emulate") == 0)
        count++;
    *emulate = (*emulate || count > 0) && !in_emulated_host();
    return count;
}

void complain(struct invocation *invocation, const struct error *error)
{
    say("%s", error->message);
    invocation->status = STATUS_FAILED;
}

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

static bool dispatch(struct invocation *invocation, struct error *error)
{
    const char *first = invocation->words[0] ?: "";
    if (is_one_of(first, (const char *[]){"--version", "version", NULL}))
        return print_line("cordon " CORDON_VERSION, error);
    if (strcmp(first, "__complete") == 0) {
        complete(invocation);
        return true;
    }
    const struct command_spec *command = &cordon_command;
    bool wants_help = false;
    while (command->subcommands && *invocation->words) {
        const char *word = *invocation->words++;
        if (is_one_of(word, (const char *[]){"--help", "-h", "help", NULL}))
            wants_help = true;
        else if (!(command = command_find(command, word, error)))
            return false;
    }
    if (wants_help || command->subcommands) {
        command_print_help(command, wants_help ? stdout : stderr);
        invocation->status = wants_help ? 0 : STATUS_FAILED;
        return true;
    }
    INVARIANT(command->run);
    invocation->command = command;
    return flags_parse(command, invocation->words--, &invocation->operands, error) &&
           (command->is_forwarded && invocation->emulate
                ? forward_to_emulated_host(invocation, false, false, error)
                : command->run(invocation, error));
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
    bool is_sound = read_emulate_variable(&invocation.emulate, &error);
    invocation.words += skip_emulate_flags(invocation.words, &invocation.emulate);
    if (!is_sound || !dispatch(&invocation, &error))
        complain(&invocation, &error);
    return invocation.status;
}
