#include "host/sandbox/ending.h"

bool ending_offer(struct ending *ending, struct outcome outcome)
{
    if (ending->is_due && (!outcome_is_orderly(&ending->outcome) || outcome_is_orderly(&outcome)))
        return false;
    ending->is_due = true;
    ending->outcome = outcome;
    return true;
}

void ending_force(struct ending *ending, struct outcome outcome)
{
    ending_offer(ending, outcome);
    ending->is_forced = true;
}

void ending_overrule(struct ending *ending, struct outcome outcome)
{
    *ending = (struct ending){true, true, outcome};
}
