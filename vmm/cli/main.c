#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/descriptor.h"
#include "base/places.h"
#include "base/status.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/cli.h"

static const struct command_spec *const commands[] = {
    &run_command,     &start_command,   &exec_command,     &cp_command,      &ls_command,
    &stop_command,    &pause_command,   &resume_command,   &logs_command,    &prune_command,
    &forward_command, &egress_command,  &snapshot_command, &restore_command, &fork_command,
    &image_command,   &explain_command, &verify_command,   &audit_command,   &bench_command,
    &doctor_command,  &emulate_command,
};

static void print_help(FILE *to)
{
    fputs("Usage: cordon [--emulate] COMMAND [FLAGS]\n\n"
          "Cordon runs a task in a microVM that can reach only what its policy declares.\n\n",
          to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n  --emulate  Run the command in the emulated host, as CORDON_EMULATE=1 does\n"
          "  --version  Print the version\n\n"
          "`cordon COMMAND --help` lists a command's flags.\n",
          to);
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

static int dispatch(const struct invocation *invocation)
{
    const char *name = invocation->words[0];
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i]->run(invocation);
        suggestion_offer(&suggestion, commands[i]->name);
    }
    if (suggestion.best)
        say("there is no command %s; did you mean %s?", name, suggestion.best);
    else
        say("there is no command %s; see `cordon --help`", name);
    return STATUS_FAILED;
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);

    struct invocation invocation = {.words = argv + (argc > 0)};
    struct error error;
    if (!read_emulate_variable(&invocation.emulate, &error))
        return refuse(&error);
    for (; *invocation.words && strcmp(*invocation.words, "--emulate") == 0; invocation.words++)
        invocation.emulate = true;
    invocation.emulate &= !in_emulated_host();

    const char *first = invocation.words[0];
    if (!first || is_one_of(first, (const char *[]){"--help", "-h", "help", NULL})) {
        print_help(first ? stdout : stderr);
        return first ? 0 : STATUS_FAILED;
    }
    if (is_one_of(first, (const char *[]){"--version", "version", NULL})) {
        puts("cordon " CORDON_VERSION);
        return 0;
    }
    return dispatch(&invocation);
}
