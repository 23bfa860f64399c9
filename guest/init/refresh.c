#include "init/refresh.h"

#include <fcntl.h>
#include <linux/random.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

#define WORTH_A_STEP (50 * MILLISECOND)

enum { CACHE_LINE = 64 };

static int generator = -1;
static int device = -1;
static int64_t boot_time; /* as we last set it */

/* A busy host can keep the vCPU waiting between the reads, which would look like a clock that the
 * task has set. */
static int64_t boot_time_now(void)
{
    for (;;) {
        int64_t before = clock_now(), wall_clock = clock_read(CLOCK_REALTIME);
        if (clock_now() - before < WORTH_A_STEP)
            return wall_clock - before;
    }
}

static bool set_clock(int64_t wall_clock)
{
    struct timespec now = timespec_of(wall_clock);
    bool set = clock_settime(CLOCK_REALTIME, &now) == 0;
    boot_time = boot_time_now();
    return set;
}

bool refresh_prepare(struct error *error)
{
    device = open("/dev/hwrng", O_RDONLY | O_CLOEXEC);
    generator = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    return generator >= 0 || fail_errno(error, "cannot open /dev/urandom");
}

/* The kernel and its driver each fetch a cache line of the device's bytes ahead, which every guest
 * from one saved machine would otherwise get alike. */
static void discard_fetched_bytes(void)
{
    uint8_t stale[2 * CACHE_LINE];
    read_exact(device, stale, sizeof stale);
}

bool refresh_guest(const struct setup_request *request, struct error *error)
{
    struct {
        int bits, size;
        uint8_t bytes[sizeof request->seed];
    } entropy = {8 * sizeof request->seed, sizeof request->seed, {0}};
    memcpy(entropy.bytes, request->seed, sizeof entropy.bytes);
    if (ioctl(generator, RNDADDENTROPY, &entropy) < 0 || ioctl(generator, RNDRESEEDCRNG) < 0)
        return fail_errno(error, "cannot reseed the guest's random generator");
    discard_fetched_bytes();
    return set_clock(request->wall_clock) || fail_errno(error, "cannot set the guest's clock");
}

void refresh_catch_up(int64_t wall_clock)
{
    if (wall_clock - clock_read(CLOCK_REALTIME) > WORTH_A_STEP &&
        llabs(boot_time_now() - boot_time) < SECOND)
        set_clock(wall_clock);
}
