/* How a run ended. */
#pragma once

#include <jansson.h>

#include "lib/jail/helper.h"
#include "lib/protocol/request.h"

enum outcome_kind {
    OUTCOME_EXITED,
    OUTCOME_SIGNALED,
    OUTCOME_TIMEOUT,
    OUTCOME_OUT_OF_MEMORY,
    OUTCOME_TRIPWIRE,
    OUTCOME_STOPPED,
    OUTCOME_GUEST_CRASH,
    OUTCOME_ERROR,
};

struct outcome {
    enum outcome_kind kind;
    int signal;          /* that ended the task, or stopped the run */
    int task_code;       /* for OUTCOME_EXITED */
    bool by_guest;       /* only the guest's word says so */
    bool by_kill;        /* a helper got SIGKILL, which nothing in the sandbox can send */
    struct error reason; /* empty when there is nothing to explain */
};

/* One that the host saw for itself. */
PRINTF_LIKE(2) struct outcome outcome_of_host(enum outcome_kind kind, const char *format, ...);
struct outcome outcome_of_error(const struct error *error);
struct outcome outcome_of_stop(int signal);
/* Of a helper that has ended with no report. `status` is from helper_end. */
struct outcome outcome_of_death(const struct helper *helper, int status);
struct outcome outcome_of_job(const struct job_result *result, uint64_t memory);
int outcome_exit_status(const struct outcome *outcome);
/* Whether the task ended by itself, or `cordon stop` ended the sandbox. */
bool outcome_is_orderly(const struct outcome *outcome);
/* outcome, exit_code, signal, reported_by and reason. */
json_t *outcome_json(const struct outcome *outcome);
