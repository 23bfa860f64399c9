/* cordon-supervisor is what `cordon` becomes once a sandbox is planned. It reads no policy, no
 * input and no snapshot, and has none of the tools. */
#include <sys/prctl.h>

#include "host/service/handover.h"

int main(int count, char **words)
{
    static struct duty duty;
    struct carrier carrier;
    /* An exec makes any process dumpable again, and this one may be about to hold secrets. */
    prctl(PR_SET_DUMPABLE, 0);
    carrier_arrive(&carrier, words);
    carry_duty(&carrier, &duty);
    carrier_finish(&carrier);
    prctl(PR_SET_DUMPABLE, duty.service.run.plan.secrets.count == 0);
    return duty_fulfil(&duty);
}
