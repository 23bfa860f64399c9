/* A sandbox's whole life around one command. */
#pragma once

#include "supervisor/command.h"

enum { RESULT_FORMAT = 1 };

struct run {
    struct sandbox sandbox;
    struct command_report command;
    struct outcome outcome;
    struct string_list kernel_log; /* after a crash */
    json_t *outputs;
    struct error output_failure; /* one that the outcome does not already name */
    int64_t began, prepared, booted, commanded, ended;
};

/* The policy need not be read yet: a run that is refused has a result too. */
void run_begin(struct run *run);
/* Returns with the guest stopped and the log closed by its last record. */
void run_execute(struct run *run, const struct policy *policy, const struct start_options *start,
                 const struct command_options *command);
/* What --result writes. */
json_t *run_result(const struct run *run);
/* Tells the user, on stderr, what the task's own output does not. */
void run_explain(const struct run *run);
/* Waits until nothing of the run is left. */
void run_close(struct run *run);
