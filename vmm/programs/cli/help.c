/* Finding a command in the tree, and its help. The man pages are made from that help. */
#include "programs/cli/help.h"

#include <string.h>
#include <sys/param.h>

#include "lib/base/text.h"

/* What parts a command's name from the next word. */
static const char *gap_after(const struct command_spec *command)
{
    return *command->name ? " " : "";
}

const char *command_word(const struct command_spec *command)
{
    const char *space = strrchr(command->name, ' ');
    return space ? space + 1 : command->name;
}

const struct command_spec *command_find(const struct command_spec *group, const char *word,
                                        struct error *error)
{
    struct suggestion suggestion = {.typed = word};
    for (const struct command_spec *const *each = group->subcommands; *each; each++) {
        if (strcmp(command_word(*each), word) == 0)
            return *each;
        suggestion_offer(&suggestion, command_word(*each));
    }
    if (*group->name)
        error_set(error, "there is no command `%s %s`", group->name, word);
    else
        error_set(error, "there is no command %s", word);
    if (suggestion.best)
        error_append(error, "; did you mean %s?", suggestion.best);
    else if (*group->name)
        error_append(error, "; write `cordon %s %s`", group->name, group->usage);
    else
        error_append(error, "; see `cordon --help`");
    return NULL;
}

static void print_subcommands(const struct command_spec *group, FILE *to)
{
    size_t width = 0;
    for (const struct command_spec *const *each = group->subcommands; *each; each++)
        width = MAX(width, strlen(command_word(*each)));
    fputc('\n', to);
    for (const struct command_spec *const *each = group->subcommands; *each; each++)
        fprintf(to, "  %-*s  %s\n", (int)width, command_word(*each), (*each)->summary);
}

static char *spelling_of(const struct flag *flag)
{
    char letter[] = {'-', flag->letter, ',', '\0'};
    return heap_format("%3s --%s%s%s", flag->letter ? letter : "", flag->name,
                       flag->value_name ? " " : "", flag->value_name ?: "");
}

static void print_flags(const struct command_spec *command, FILE *to)
{
    AUTO_STRINGS struct string_list spellings = {0};
    size_t width = 0;
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        AUTO_FREE char *spelling = spelling_of(flag);
        string_list_add(&spellings, spelling);
        width = MAX(width, strlen(spelling));
    }
    for (size_t i = 0; i < spellings.count; i++)
        fprintf(to, "%s  %-*s  %s\n", i ? "" : "\n", (int)width, spellings.items[i],
                command->flags[i].help);
}

void command_print_help(const struct command_spec *command, FILE *to)
{
    fprintf(to, "Usage: cordon %s%s%s\n\n%s.\n", command->name, gap_after(command), command->usage,
            command->summary);
    if (command->subcommands)
        print_subcommands(command, to);
    print_flags(command, to);
    if (command->notes)
        fprintf(to, "\n%s\n", command->notes);
    if (command->subcommands)
        fprintf(to, "\n`cordon %s%sCOMMAND --help` lists a command's flags.\n", command->name,
                gap_after(command));
}

const bool flags_are_runcs = false;

void flags_print_help(const struct command_spec *command)
{
    command_print_help(command, stdout);
    exit(0);
}
