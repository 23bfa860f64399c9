/* A sandbox's whole life: around one command, or around whatever its owner asks of it. */
#pragma once

#include "supervisor/command.h"

struct run {
    struct sandbox sandbox;
    struct outcome outcome;
    struct string_list kernel_log; /* after a crash */
    json_t *outputs;
    json_t *warnings;
    json_t *denials;
    json_t *attempts;
    bool output_cut;
    int64_t began, prepared, booted, commanded, ended;
};

/* Starts its clock. The policy need not be read yet. */
void run_begin(struct run *run);
/* Brings up the guest. If that fails, `outcome` says why. */
bool run_start(struct run *run, const struct policy *policy, const struct start_options *start);
/* Runs one command in place of this process, with its signals and its terminal. */
void run_command_here(struct run *run, const struct command_options *options, int stdout_fd);
/* After run_start, once `outcome` is set: collects the outputs, stops the guest, and closes the
 * log. */
void run_finish(struct run *run);
/* What --result writes. */
json_t *run_result(const struct run *run);
/* The same, with no sandbox behind it. */
json_t *result_of_refusal(const struct outcome *outcome);
/* Waits until nothing of the run is left. */
void run_close(struct run *run);
