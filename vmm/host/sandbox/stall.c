#include "host/sandbox/stall.h"

#include <time.h>

#include "lib/base/clock.h"

/* Looks are counted, and not time, since the supervisor may have been suspended with its monitor.
 */
enum { IDLE_LOOKS_MAX = 10 };

struct stall stall_watch(pid_t monitor)
{
    struct stall stall = {.next_look = NEVER};
    if (monitor > 0 && clock_getcpuclockid(monitor, &stall.clock) == 0)
        stall.next_look = deadline_after(SECOND);
    return stall;
}

bool stall_is_certain(struct stall *stall)
{
    struct timespec time;
    if (clock_now() < stall->next_look)
        return false;
    stall->next_look = deadline_after(SECOND);
    if (clock_gettime(stall->clock, &time) < 0)
        return false;
    int64_t used = time.tv_sec * SECOND + time.tv_nsec;
    stall->idle_looks = used == stall->used ? stall->idle_looks + 1 : 0;
    stall->used = used;
    return stall->idle_looks >= IDLE_LOOKS_MAX;
}
