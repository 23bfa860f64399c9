/* The commands of `cordon`, a thin file each, and what they all share. */
#pragma once

#include <stdio.h>

#include "lib/base/error.h"
#include "programs/flags/flags.h"

extern const struct command_spec run_command, start_command, exec_command, cp_command, ls_command,
    stop_command, pause_command, resume_command, logs_command, prune_command, forward_command,
    egress_command, snapshot_command, restore_command, fork_command, image_command, explain_command,
    verify_command, audit_command, suggest_command, bench_command, doctor_command, emulate_command,
    serve_command, mcp_command;
/* Has all of those as its subcommands. */
extern const struct command_spec receipt_command, diff_command, checkpoint_command,
    rollback_command, df_command, cordon_command;

/* The path of the log of the sandbox that has this name now, or NULL. */
char *log_in_registry(const char *name);

void complete(const struct invocation *invocation);

/* Counts each --emulate that the words begin with, and brings `emulate` up to date. */
size_t skip_emulate_flags(char *const *words, bool *emulate);

/* Runs this very command in the emulated host, and takes its status. */
bool forward_to_emulated_host(struct invocation *invocation, bool forward_stdin, bool terminal,
                              struct error *error);
/* Tells of a failure that does not hold up the rest of a command, and is its status. */
void complain(struct invocation *invocation, const struct error *error);
