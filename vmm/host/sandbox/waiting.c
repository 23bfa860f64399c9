#include "host/sandbox/waiting.h"

#include <signal.h>
#include <sys/param.h>

#include "host/sandbox/stall.h"

bool sandbox_await(struct sandbox *sandbox, const bool *done, const char *lateness,
                   struct error *error)
{
    const struct life *life = sandbox_life(sandbox);
    for (int64_t deadline = deadline_after(AGENT_ANSWER_TIME); !*done;) {
        if (sandbox_vm_end(sandbox))
            return fail(error, "%s", sandbox_vm(sandbox)->end.reason.message);
        if (clock_now() >= life->deadline || sandbox_ending(sandbox)->is_forced)
            return fail(error, "%s", outcome_of_deadline(sandbox).reason.message);
        if (clock_now() >= deadline)
            return fail(error, "%s", lateness);
        int number = sandbox_turn(sandbox, MIN(deadline, life->deadline));
        if (signal_stops(number)) {
            raise(number);
            return fail(error, "%s", outcome_of_stop(number).reason.message);
        }
    }
    return true;
}

bool sandbox_order(struct sandbox *sandbox, struct gateway_order order, struct error *error)
{
    sandbox_order_gateway(sandbox, order);
    if (sandbox_await(sandbox, &sandbox_gateway(sandbox)->answered, "the gateway does not answer",
                      error))
        return true;
    ending_force(sandbox_ending(sandbox), outcome_of_error(error));
    sandbox_turn(sandbox, 0);
    return false;
}

/* Only a guest that is stuck takes this long, even in an emulated host under load. */
enum { BOOT_SECONDS_MAX = 120 };

bool boot_await(struct sandbox *sandbox, const struct remote_job *job, struct outcome *failure)
{
    int64_t deadline = deadline_after(BOOT_SECONDS_MAX * SECOND);
    struct stall stall = stall_watch(
        sandbox_plan(sandbox)->kernel.is_users && !job ? sandbox_vm(sandbox)->monitor.pid : 0);
    while (job ? !job->finished
               : !sandbox_vm(sandbox)->greeted || !gateway_is_ready(sandbox_gateway(sandbox))) {
        int number = 0;
        if (sandbox_vm_end(sandbox))
            *failure = sandbox_vm(sandbox)->end;
        else if (clock_now() >= sandbox_life(sandbox)->deadline)
            *failure = outcome_of_deadline(sandbox);
        else if (clock_now() >= deadline)
            *failure = outcome_of_host(
                OUTCOME_GUEST_CRASH, "the guest did not start within %d seconds", BOOT_SECONDS_MAX);
        else if (stall_is_certain(&stall) && !sandbox_vm(sandbox)->greeted)
            *failure = outcome_of_host(OUTCOME_GUEST_CRASH,
                                       "the kernel halted before it had started Cordon's agent; it "
                                       "may be damaged, or need more `memory` under [machine]");
        else if (signal_stops(number = sandbox_turn(
                                  sandbox, MIN(MIN(sandbox_life(sandbox)->deadline, deadline),
                                               stall.next_look))))
            *failure = outcome_of_stop(number);
        else
            continue;
        return false;
    }
    return true;
}
