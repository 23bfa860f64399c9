/* Commands and their flags, as tables that give the parsing, the help, the man pages and the
 * completions. */
#pragma once

#include <stdio.h>

#include "audit/json.h"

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
    size_t offset;
};

struct invocation {
    bool emulate; /* by --emulate or CORDON_EMULATE, outside the emulated host */
    const struct command_spec *command;
    char **words; /* from the command's last word on */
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
    bool command_follows; /* but not after the second, which begins a command */
    int (*run)(const struct invocation *);
    const struct command_spec *const *subcommands; /* in place of `run`; ends with NULL */
};

extern const struct command_spec run_command, start_command, exec_command, cp_command, ls_command,
    stop_command, pause_command, resume_command, logs_command, prune_command, forward_command,
    egress_command, snapshot_command, restore_command, fork_command, image_command, explain_command,
    verify_command, audit_command, suggest_command, bench_command, doctor_command, emulate_command;
/* Has all of those as its subcommands. */
extern const struct command_spec cordon_command;

/* The last word of its name. */
const char *command_word(const struct command_spec *command);
/* NULL if the group has no such subcommand. */
const struct command_spec *command_find(const struct command_spec *group, const char *word,
                                        struct error *error);
void command_print_help(const struct command_spec *command, FILE *to);
int complete_main(const struct invocation *invocation);

/* Each is NULL if the command has no such flag. */
const struct flag *flag_named(const struct command_spec *command, const char *name);
const struct flag *flag_lettered(const struct command_spec *command, char letter);
bool flags_may_follow(const struct command_spec *command, size_t operand_count);
/* Counts each --emulate that the words begin with, and brings `emulate` up to date. */
size_t skip_emulate_flags(char *const *words, bool *emulate);

/* Flags end at "--" or at the first word that is not one; what follows goes in `operands`. --help
 * prints the help and exits. */
bool flags_parse(const struct command_spec *command, const struct invocation *invocation,
                 void *values, struct string_list *operands, struct error *error);

/* Runs this very command in the emulated host, and returns its exit status; -1 on failure. */
int forward_to_emulated_host(const struct invocation *invocation, bool forward_stdin, bool terminal,
                             struct error *error);

/* The same with no stdin and no terminal, and with a failure printed. */
int run_in_emulated_host(const struct invocation *invocation);

/* Each writes one line on stdout, at once. The second takes ownership of `value`. */
bool print_line(const char *line, struct error *error);
bool print_json(json_t *value, struct error *error);
/* Prints the error, and returns Cordon's own failure status. */
int refuse(const struct error *error);
