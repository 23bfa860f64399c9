#include "host/sandbox/accepted.h"

#include "lib/protocol/gateway.h"
#include "lib/protocol/machine.h"
#include "lib/protocol/share.h"
#include "lib/protocol/wire.h"

#define ONE(kind) (UINT32_C(1) << (kind))
#define ABOUT_A_JOB \
    (ONE(MESSAGE_STARTED) | ONE(MESSAGE_FINISHED) | ONE(MESSAGE_DATA) | ONE(MESSAGE_END) | \
     ONE(MESSAGE_CREDIT) | ONE(MESSAGE_REFUSE))
#define ABOUT_A_MACHINE \
    (ONE(MONITOR_GUEST_RESET) | ONE(MONITOR_GUEST_STUCK) | ONE(MONITOR_DEVICE_FAULT) | \
     ONE(MONITOR_FAILED) | ONE(MONITOR_WATCHED_READ))
#define READY_OR_NOT (ONE(GATEWAY_READY) | ONE(GATEWAY_FAILED))

/* The packet half reads a guest's frames, so it is not believed about what only the other can know.
 */
static const uint32_t accepted[SPEAKER_COUNT][SPEECH_COUNT] = {
    [FROM_AGENT][WHILE_STARTING] = ONE(MESSAGE_HELLO),
    [FROM_AGENT][WHILE_SERVING] = ABOUT_A_JOB | ONE(MESSAGE_ATTEMPT),
    [FROM_AGENT][WHILE_SALVAGING] = ABOUT_A_JOB,
    [FROM_MONITOR] = {ABOUT_A_MACHINE, ABOUT_A_MACHINE, ABOUT_A_MACHINE},
    [FROM_PACKETS][WHILE_STARTING] = READY_OR_NOT,
    [FROM_PACKETS][WHILE_SERVING] = ONE(GATEWAY_FAILED) | ONE(GATEWAY_DENIED) |
                                    ONE(GATEWAY_LOOKUP) | ONE(GATEWAY_LINK_FLOW) |
                                    ONE(GATEWAY_LINK_TOTAL),
    [FROM_DIAL][WHILE_STARTING] = READY_OR_NOT,
    [FROM_DIAL][WHILE_SERVING] = ONE(GATEWAY_FAILED) | ONE(GATEWAY_DENIED) | ONE(GATEWAY_OPEN) |
                                 ONE(GATEWAY_REQUEST) | ONE(GATEWAY_CLOSE) | ONE(GATEWAY_MISUSE) |
                                 ONE(GATEWAY_RULE_STATE),

    [FROM_SHARE][WHILE_SERVING] = ONE(SHARE_READ) | ONE(SHARE_REFUSED) | ONE(SHARE_TOTALS),
};

bool is_accepted(enum speaker speaker, enum speech speech, uint32_t kind)
{
    return kind < 32 && accepted[speaker][speech] & ONE(kind);
}
