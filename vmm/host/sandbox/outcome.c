#include "host/sandbox/outcome.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"

static const struct {
    const char *name;
    int status;
} kinds[] = {
    [OUTCOME_EXITED] = {"exited", 0},
    [OUTCOME_SIGNALED] = {"signaled", 0},
    [OUTCOME_TIMEOUT] = {"timeout", STATUS_TIMEOUT},
    [OUTCOME_OUT_OF_MEMORY] = {"out_of_memory", STATUS_SIGNAL_BASE + SIGKILL},
    [OUTCOME_TRIPWIRE] = {"tripwire", STATUS_TRIPWIRE},
    [OUTCOME_STOPPED] = {"stopped", 0},
    [OUTCOME_GUEST_CRASH] = {"guest_crash", STATUS_FAILED},
    [OUTCOME_ERROR] = {"error", STATUS_FAILED},
};

struct outcome outcome_of_host(enum outcome_kind kind, const char *format, ...)
{
    struct outcome outcome = {.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome.reason.message, sizeof outcome.reason.message, format, arguments);
    va_end(arguments);
    return outcome;
}

struct outcome outcome_of_error(const struct error *error)
{
    return (struct outcome){.kind = OUTCOME_ERROR, .reason = *error};
}

struct outcome outcome_of_stop(int number)
{
    struct outcome outcome =
        outcome_of_host(OUTCOME_STOPPED, "stopped by SIG%s", sigabbrev_np(number));
    outcome.signal = number;
    return outcome;
}

static struct outcome explain_death(const struct helper *helper, int status, enum shortage shortage)
{
    struct error error;
    switch (shortage) {
    case SHORTAGE_AT_CAP:
        return outcome_of_host(
            OUTCOME_OUT_OF_MEMORY,
            "%s was killed, as the sandbox's processes on the host reached their "
            "memory cap of %s; raise `memory` under [machine]",
            helper->program, size_text(helper->cgroup->caps.memory).text);
    case SHORTAGE_ON_HOST:
        return outcome_of_host(OUTCOME_ERROR,
                               "%s was killed, as the host ran out of memory; run fewer or smaller "
                               "sandboxes at once",
                               helper->program);
    default:
        helper_explain_death(helper, status, &error);
        return outcome_of_error(&error);
    }
}

struct outcome outcome_of_death(const struct helper *helper, int status)
{
    bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    struct outcome outcome = explain_death(
        helper, status,
        was_killed && helper->cgroup ? cgroup_shortage(helper->cgroup) : SHORTAGE_NONE);
    outcome.by_kill = was_killed;
    return outcome;
}

struct outcome outcome_of_job(const struct job_result *result, uint64_t memory)
{
    struct outcome outcome = {.by_guest = true, .reason = result->reason};
    int status = job_result_status(result);
    if (result->end == JOB_FAILED) {
        outcome.kind = OUTCOME_ERROR;
    } else if (result->oom_kills > 0 && status != 0) {
        /* Whichever of its processes was killed, the failure is not the task's own. */
        outcome.kind = OUTCOME_OUT_OF_MEMORY;
        outcome.task_code = status;
        error_set(
            &outcome.reason,
            "the task ran out of memory, of which the guest has %s; raise `memory` under [machine]",
            size_text(memory).text);
    } else if (result->end == JOB_SIGNALED) {
        outcome.kind = OUTCOME_SIGNALED;
        outcome.signal = (int)result->code;
    } else {
        outcome.kind = OUTCOME_EXITED;
        outcome.task_code = status;
    }
    return outcome;
}

int outcome_exit_status(const struct outcome *outcome)
{
    return outcome->task_code
               ?: kinds[outcome->kind].status +
                      (outcome->signal ? STATUS_SIGNAL_BASE + outcome->signal : 0);
}

bool outcome_is_orderly(const struct outcome *outcome)
{
    return outcome->kind == OUTCOME_EXITED || outcome->kind == OUTCOME_SIGNALED ||
           (outcome->kind == OUTCOME_STOPPED && !outcome->signal);
}

json_t *outcome_json(const struct outcome *outcome)
{
    return json_pack("{ss si so ss so}", "outcome", kinds[outcome->kind].name, "exit_code",
                     outcome_exit_status(outcome), "signal", json_limit((uint64_t)outcome->signal),
                     "reported_by", outcome->by_guest ? "guest" : "host", "reason",
                     json_text(outcome->reason.message[0] ? outcome->reason.message : NULL));
}
