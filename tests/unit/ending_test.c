#include "host/sandbox/accepted.h"
#include "host/sandbox/ending.h"
#include "lib/protocol/gateway.h"
#include "lib/protocol/machine.h"
#include "support.h"

static struct outcome of(enum outcome_kind kind)
{
    return (struct outcome){.kind = kind};
}

Test(ending, an_exit_hides_no_failure_and_a_failure_no_earlier_one)
{
    struct ending ending = {0};
    cr_assert(ending_offer(&ending, of(OUTCOME_EXITED)) &&
              !ending_offer(&ending, of(OUTCOME_STOPPED)));
    cr_assert(ending_offer(&ending, of(OUTCOME_TIMEOUT)) && !ending.is_forced);
    ending_force(&ending, of(OUTCOME_ERROR));
    cr_assert(ending.is_forced && ending.outcome.kind == OUTCOME_TIMEOUT);
    ending_overrule(&ending, of(OUTCOME_TRIPWIRE));
    cr_assert(!ending_offer(&ending, of(OUTCOME_ERROR)) && ending.outcome.kind == OUTCOME_TRIPWIRE);
}

Test(accepted, nobody_is_heard_before_it_has_greeted_or_about_what_it_cannot_know)
{
    cr_assert(is_accepted(FROM_AGENT, WHILE_STARTING, MESSAGE_HELLO) &&
              is_accepted(FROM_DIAL, WHILE_SERVING, GATEWAY_OPEN));
    cr_assert(!is_accepted(FROM_AGENT, WHILE_STARTING, MESSAGE_FINISHED));
    cr_assert(!is_accepted(FROM_AGENT, WHILE_SERVING, MESSAGE_HELLO));
    cr_assert(!is_accepted(FROM_AGENT, WHILE_SALVAGING, MESSAGE_ATTEMPT));
    cr_assert(!is_accepted(FROM_DIAL, WHILE_STARTING, GATEWAY_OPEN));
    cr_assert(!is_accepted(FROM_DIAL, WHILE_SERVING, GATEWAY_READY));
    for (uint32_t kind = GATEWAY_OPEN; kind <= GATEWAY_CLOSE; kind++)
        cr_assert(!is_accepted(FROM_PACKETS, WHILE_SERVING, kind));
    cr_assert(!is_accepted(FROM_PACKETS, WHILE_SERVING, GATEWAY_MISUSE));
    cr_assert(!is_accepted(FROM_MONITOR, WHILE_SERVING, 32 + MONITOR_FAILED));
}
