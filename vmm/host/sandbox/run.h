/* A sandbox's whole life: around one command, or around whatever its owner asks of it. */
#pragma once

#include "host/sandbox/command.h"
#include "host/sandbox/plan.h"

struct run {
    struct sandbox_plan plan;
    struct sandbox *sandbox;
    struct string_list kernel_log; /* after a crash */
    json_t *outputs, *warnings, *denials, *attempts;
    bool output_cut;
    int64_t prepared, booted, commanded, ended;
};

/* Once it has its plan: brings up the guest. If that fails, the sandbox's ending says why. */
bool run_start(struct run *run);
/* Runs one command in place of this process, with its signals and its terminal. */
void run_command_here(struct run *run, const struct command_options *options);
/* After run_start, whatever came of it: collects the outputs, stops the guest, and closes the log.
 */
void run_finish(struct run *run);
/* What --result writes. */
json_t *run_result(const struct run *run);
/* The same, with no sandbox behind it. */
json_t *result_of_refusal(const struct outcome *outcome);
/* Waits until nothing of the run is left. */
void run_close(struct run *run);
