/* Commands and their flags, as tables that give both the parsing and the help. */
#pragma once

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
    char **words; /* from the command's name on */
};

struct command_spec {
    const char *name;
    const char *usage;
    const char *summary;
    const struct flag *flags; /* ends with a nameless one */
    /* If `most` is not 0, the operands are counted, and flags may stand among them. */
    struct {
        size_t least, most;
    } operands;
    bool command_follows; /* but not after the second, which begins a command */
    int (*run)(const struct invocation *);
};

extern const struct command_spec run_command, start_command, exec_command, cp_command, ls_command,
    stop_command, pause_command, resume_command, logs_command, prune_command, forward_command,
    egress_command, snapshot_command, restore_command, fork_command, image_command, explain_command,
    verify_command, audit_command, bench_command, doctor_command, emulate_command;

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
