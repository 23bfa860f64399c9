#include <linux/virtio_blk.h>
#include <linux/virtio_net.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "rig.h"

#define START (1000 * SECOND)

Test(bucket, it_starts_with_a_seconds_worth_and_then_gives_its_rate)
{
    struct bucket bucket = {.rate = 1000};
    cr_assert(bucket_take(&bucket, 1000, START) == START);
    cr_assert(bucket_take(&bucket, 1, START) == START + MILLISECOND);
    cr_assert(bucket_take(&bucket, 4999, START) == START + 5 * SECOND);
}

Test(bucket, idleness_saves_up_only_a_seconds_worth)
{
    struct bucket bucket = {.rate = 1000};
    bucket_take(&bucket, 1, START);
    cr_assert(bucket_take(&bucket, 3000, 2 * START) == 2 * START + 2 * SECOND);
}

Test(bucket, no_debt_wraps_round_and_no_cost_rounds_to_nothing)
{
    struct bucket slow = {.rate = 1}, fast = {.rate = UINT64_C(1) << 40};
    for (int i = 0; i < 10; i++)
        cr_assert(bucket_take(&slow, UINT32_MAX, START) > 1000 * START);
    cr_assert(bucket_take(&fast, 1, START) < bucket_take(&fast, 1, START));
}

Test(bucket, no_span_of_time_gets_more_than_its_share_and_a_seconds_worth)
{
    enum { TAKES = 300 };
    unsigned seed = 1;
    for (int round = 0; round < 50; round++) {
        struct bucket bucket = {.rate = 10 + (uint64_t)rand_r(&seed) % 100000};
        int64_t spent_at[TAKES], now = START;
        uint32_t tokens[TAKES];
        for (int i = 0; i < TAKES; i++) {
            now += rand_r(&seed) % 8 ? 0 : rand_r(&seed) % 5000 * MILLISECOND;
            tokens[i] = (uint32_t)((uint64_t)rand_r(&seed) % bucket.rate);
            int64_t due = bucket_take(&bucket, tokens[i], now);
            spent_at[i] = MAX(due, now);
            uint64_t sum = 0;
            for (int first = i; first >= 0; first--) {
                sum += tokens[first];
                if (sum * SECOND > bucket.rate * (uint64_t)(spent_at[i] - spent_at[first] + SECOND))
                    cr_assert_fail("round %d, takes %d to %d", round, first, i);
            }
        }
    }
}

/* The devices, by a clock that the test moves. */

enum { RECEIVE, TRANSMIT };
enum { HEADER_AT = RIG_BUFFERS_AT, DATA_AT = 1 << 20, HEADER = sizeof(struct virtio_net_hdr_v1) };

static int64_t now = START;
static struct bucket bucket;
static int far_end;
static unsigned asked;

static int64_t tell_time(void)
{
    return now;
}

static void start(enum device_kind kind, enum rate limited, uint64_t rate)
{
    int ends[] = {-1, -1};
    if (kind == DEVICE_NET)
        cr_assert(packet_socket_pair(ends));
    else
        cr_assert(ftruncate(ends[1] = memory_file("", 0), 1 << 20) == 0);
    far_end = ends[0];
    rig_create((struct device_description){.kind = kind}, ends[1]);
    bucket.rate = rate;
    rig.device->pace.buckets[limited] = &bucket;
    rig.device->pace.now = tell_time;
    rig_start();
}

static void offer_read(uint32_t size)
{
    RIG_OFFER(0, {HEADER_AT, sizeof(struct virtio_blk_outhdr), false}, {DATA_AT, size + 1, true});
}

/* Until then the device sleeps on its clock alone, and afterwards it keeps no timer. */
static void expect_after(unsigned queue, int64_t wait)
{
    struct vring_used_elem used;
    now += wait - 1;
    rig_serve();
    cr_assert(!rig_take(queue, &used) && rig.device->serve_at == now + 1 &&
              rig.device->awaited.fd < 0);
    now++;
    rig_await(queue);
    cr_assert(rig.device->serve_at == NEVER);
}

Test(rate, a_disk_request_waits_for_its_bytes)
{
    start(DEVICE_BLOCK, RATE_DISK_BYTES, 4096);
    offer_read(3 * 4096);
    rig_serve();
    expect_after(0, 2 * SECOND);
}

Test(rate, a_disk_request_waits_for_its_turn)
{
    start(DEVICE_BLOCK, RATE_DISK_OPERATIONS, 10);
    for (int i = 0; i < 11; i++)
        offer_read(512);
    for (int i = 0; i < 10; i++)
        rig_await(0);
    rig_serve();
    expect_after(0, SECOND / 10);
}

Test(rate, a_reset_forgives_no_debt)
{
    start(DEVICE_BLOCK, RATE_DISK_BYTES, 4096);
    offer_read(3 * 4096);
    rig_serve();
    rig_start();
    offer_read(4096);
    rig_serve();
    expect_after(0, 3 * SECOND);
}

static void ask(void *context, uint64_t from, uint64_t to)
{
    asked++;
}

Test(rate, a_read_that_has_waited_is_still_watched)
{
    struct watched_range range = {.start = 0, .end = 512, .armed = true};
    struct vring_used_elem used;
    start(DEVICE_BLOCK, RATE_DISK_BYTES, 4096);
    rig.device->watch = (struct virtio_watch){{&range, 1}, ask};
    offer_read(2 * 4096);
    for (int i = 0; i < 3; i++, now += SECOND)
        rig_serve();
    cr_assert(asked == 1 && !rig_take(0, &used) && rig.device->awaited.fd < 0);
    range.armed = false;
    rig_await(0);
}

Test(rate, a_frame_waits_to_be_sent_and_a_tiny_one_counts_as_ethernets_least)
{
    uint8_t heard[2000];
    start(DEVICE_NET, RATE_SENT, 1000);
    RIG_OFFER(TRANSMIT, {DATA_AT, HEADER + 1000, false});
    RIG_OFFER(TRANSMIT, {DATA_AT, HEADER + 1, false});
    rig_await(TRANSMIT);
    cr_assert(read(far_end, heard, sizeof heard) == 1000 && read(far_end, heard, 1) < 0);
    expect_after(TRANSMIT, 60 * MILLISECOND);
    cr_assert(read(far_end, heard, sizeof heard) == 1);
}

Test(rate, a_frame_waits_to_be_received_until_the_last_is_paid_for)
{
    start(DEVICE_NET, RATE_RECEIVED, 1000);
    for (int i = 0; i < 2; i++) {
        cr_assert(write(far_end, rig.ram + DATA_AT, 1500) == 1500);
        RIG_OFFER(RECEIVE, {DATA_AT, 2000, true});
    }
    rig_await(RECEIVE);
    expect_after(RECEIVE, SECOND / 2);
}
