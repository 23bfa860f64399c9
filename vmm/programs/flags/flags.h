/* The one option parser. Commands and their flags are tables, which also give the help, the man
 * pages and the completions. */
#pragma once

#include "lib/base/heap.h"

#define ANY_NUMBER SIZE_MAX

struct flag {
    char letter; /* 0 if it has none */
    const char *name;
    const char *value_name; /* NULL for a switch */
    const char *help;
    enum {
        FLAG_SWITCH, /* into a bool */
        FLAG_VALUE,  /* into a const char *; at most once */
        FLAG_LIST,   /* into a struct string_list */
    } kind;
    void *field;
};

struct invocation {
    bool emulate; /* by --emulate or CORDON_EMULATE, outside the emulated host */
    const struct command_spec *command;
    char **words; /* from the command's last word on */
    struct string_list operands;
    int status; /* to exit with, unless the command fails */
};

struct command_spec {
    const char *name;
    const char *usage; /* complete.c reads its placeholders, such as NAME and FILE */
    const char *summary;
    const char *notes;        /* for the end of its help, or NULL */
    const struct flag *flags; /* ends with a nameless one */
    /* If `most` is not 0, the operands are counted, and flags may stand among them. */
    struct {
        size_t least, most;
    } operands;
    bool command_follows;    /* but not after the second, which begins a command */
    const char *no_operands; /* if it takes none: what to tell whoever gives one */
    bool is_forwarded;       /* with --emulate, all of it runs in the emulated host */
    bool (*run)(struct invocation *, struct error *);
    const struct command_spec *const *subcommands; /* in place of `run`; ends with NULL */
};

/* Each program that takes flags defines these two. */
extern const bool flags_are_runcs; /* so a switch may be =false, and a value empty or repeated */
_Noreturn void flags_print_help(const struct command_spec *command);

/* Each is NULL if the command has no such flag. */
const struct flag *flag_named(const struct command_spec *command, const char *name);
const struct flag *flag_lettered(const struct command_spec *command, char letter);
bool flags_may_follow(const struct command_spec *command, size_t operand_count);

/* Flags end at "--" or at the first word that is not one; what follows goes in `operands`. */
bool flags_parse(const struct command_spec *command, char **words, struct string_list *operands,
                 struct error *error);
