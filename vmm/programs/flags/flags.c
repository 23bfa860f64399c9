#include "programs/flags/flags.h"

#include <string.h>

#include "lib/base/text.h"

struct parser {
    const struct command_spec *command;
    char **next;
    struct error *error;
};

const struct flag *flag_named(const struct command_spec *command, const char *name)
{
    const struct flag *flag = command->flags;
    while (flag && flag->name && strcmp(flag->name, name) != 0)
        flag++;
    return flag && flag->name ? flag : NULL;
}

const struct flag *flag_lettered(const struct command_spec *command, char letter)
{
    const struct flag *flag = command->flags;
    while (flag && flag->name && flag->letter != letter)
        flag++;
    return flag && flag->name ? flag : NULL;
}

bool flags_may_follow(const struct command_spec *command, size_t operand_count)
{
    return command->operands.most > 0 && !(command->command_follows && operand_count > 1);
}

/* `attached` is a value that came in the same word, or NULL. */
static bool take_flag(struct parser *parser, const struct flag *flag, const char *attached)
{
    void *field = flag->field;
    if (flag->kind == FLAG_SWITCH) {
        *(bool *)field = !attached || strcmp(attached, "false") != 0;
        return !attached || flags_are_runcs ||
               fail(parser->error, "--%s takes no value", flag->name);
    }
    if (!attached && (!*parser->next || strcmp(*parser->next, "--") == 0))
        return fail(parser->error, "--%s needs a value; write --%s %s", flag->name, flag->name,
                    flag->value_name);
    const char *value = attached ?: *parser->next++;
    if (!*value && !flags_are_runcs)
        return fail(parser->error, "--%s is empty; write --%s %s", flag->name, flag->name,
                    flag->value_name);
    if (flag->kind == FLAG_LIST)
        string_list_add(field, value);
    else if (*(const char **)field && !flags_are_runcs)
        return fail(parser->error, "--%s is given twice; give it once", flag->name);
    else
        *(const char **)field = value;
    return true;
}

static bool take_long_flag(struct parser *parser, const char *word)
{
    const char *equals = strchr(word, '=');
    AUTO_FREE char *name = heap_format("%.*s", (int)strcspn(word, "="), word);
    struct suggestion suggestion = {.typed = name};
    if (strcmp(name, "help") == 0)
        flags_print_help(parser->command);
    const struct flag *flag = flag_named(parser->command, name);
    if (flag)
        return take_flag(parser, flag, equals ? equals + 1 : NULL);
    if (flags_are_runcs)
        return fail(parser->error, "the flag --%s is not known", name);
    for (flag = parser->command->flags; flag && flag->name; flag++)
        suggestion_offer(&suggestion, flag->name);
    error_set(parser->error, "`cordon %s` has no flag --%s", parser->command->name, name);
    if (strcmp(name, "emulate") == 0)
        return fail_remedy(parser->error, "put it first: cordon --emulate %s",
                           parser->command->name);
    if (suggestion.best)
        return fail_remedy(parser->error, "did you mean --%s?", suggestion.best);
    return fail_remedy(parser->error, "see `cordon %s --help`", parser->command->name);
}

static bool take_letters(struct parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        const struct flag *flag = flag_lettered(parser->command, *letters);
        if (*letters == 'h')
            flags_print_help(parser->command);
        if (!flag && flags_are_runcs)
            return fail(parser->error, "the flag -%c is not known", *letters);
        if (!flag)
            return fail(parser->error, "`cordon %s` has no flag -%c; see `cordon %s --help`",
                        parser->command->name, *letters, parser->command->name);
        if (flag->kind != FLAG_SWITCH)
            return take_flag(parser, flag, letters[1] ? letters + 1 + (letters[1] == '=') : NULL);
        take_flag(parser, flag, NULL);
    }
    return true;
}

bool flags_parse(const struct command_spec *command, char **words, struct string_list *operands,
                 struct error *error)
{
    struct parser parser = {command, words, error};
    bool counted = command->operands.most > 0;
    for (bool in_flags = true; *parser.next;) {
        const char *word = *parser.next++;
        if (!in_flags || word[0] != '-' || !word[1]) {
            string_list_add(operands, word);
            in_flags = in_flags && flags_may_follow(command, operands->count);
        } else if (strcmp(word, "--") == 0) {
            in_flags = false;
        } else if (!(word[1] == '-' ? take_long_flag(&parser, word + 2)
                                    : take_letters(&parser, word + 1))) {
            return false;
        }
    }
    if (command->no_operands && operands->count > 0)
        return fail(error, "%s", command->no_operands);
    return !counted ||
           (operands->count >= command->operands.least &&
            operands->count <= command->operands.most) ||
           fail(error, "too %s arguments; write `cordon %s %s`",
                operands->count < command->operands.least ? "few" : "many", command->name,
                command->usage);
}
