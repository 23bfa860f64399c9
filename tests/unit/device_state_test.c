/* Saving and restoring devices, and giving memory back. */
#include <linux/virtio_blk.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jailed/monitor/virtio/state.h"
#include "rig.h"

enum { REPORTING = 2, PAGE = 4096 };

static const struct device_description disk = {DEVICE_BLOCK, false, "disk"};

static int disk_of(off_t size)
{
    int file = memory_file("data", 4);
    cr_assert(ftruncate(file, size) == 0);
    return file;
}

static void offer_read(void)
{
    memset(rig.ram + RIG_BUFFERS_AT, 0, PAGE);
    RIG_OFFER(0, {RIG_BUFFERS_AT, sizeof(struct virtio_blk_outhdr), false},
              {RIG_BUFFERS_AT + 512, 513, true});
}

/* The driver stays, and the device is a new one. */
static const char *restore(struct device_description description, int backend,
                           const struct buffer *state)
{
    struct rig_queue queue = rig.queues[0];
    struct cursor cursor = cursor_over(buffer_bytes(state), state->length);
    rig_create(description, backend);
    rig.queues[0] = queue;
    return virtio_restore(rig.device, &cursor);
}

static void save_busy_disk(struct buffer *state)
{
    rig_create(disk, disk_of(PAGE));
    rig_start();
    offer_read();
    rig_serve();
    virtio_save(rig.device, state);
}

Test(device_state, a_request_in_flight_is_finished_and_the_next_is_served_once)
{
    AUTO_BUFFER struct buffer state = {0};
    struct vring_used_elem used;
    save_busy_disk(&state);
    cr_assert(rig_take(0, &used) && used.len == 513);
    offer_read();
    cr_assert(!restore(disk, disk_of(PAGE), &state));
    cr_assert(rig.woken && rig.interrupts == 1 &&
              rig_get(VIRTIO_MMIO_INTERRUPT_STATUS) == VIRTIO_MMIO_INT_VRING);
    cr_assert(rig_await(0) == 513 && !rig_take(0, &used) && !rig.stopped);
    cr_assert(memcmp(rig.ram + RIG_BUFFERS_AT + 512, "data", 4) == 0);
}

Test(device_state, a_disk_of_another_size_says_so)
{
    AUTO_BUFFER struct buffer state = {0};
    save_busy_disk(&state);
    cr_assert(!restore(disk, disk_of((off_t)4 * PAGE), &state));
    cr_assert(rig_get(VIRTIO_MMIO_INTERRUPT_STATUS) & VIRTIO_MMIO_INT_CONFIG &&
              rig_get(VIRTIO_MMIO_CONFIG) == 32);
}

Test(device_state, meets_the_checks_that_a_driver_does)
{
    enum { FEATURES_AT = 8, SIZE_AT = 36, USED_AT = 56 };
    static const struct {
        size_t at;
        const char *message;
    } cases[] = {{0, "not this machine's"},
                 {FEATURES_AT, "does not offer"},
                 {SIZE_AT, "a queue's size"},
                 {USED_AT + 4, "outside guest memory"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER struct buffer state = {0};
        save_busy_disk(&state);
        buffer_bytes(&state)[cases[i].at] = 0x7f;
        const char *broken = restore(disk, disk_of(PAGE), &state) ?: "";
        assert_contains(broken, cases[i].message);
    }
}

Test(device_state, whatever_it_says_a_device_stays_inside_guest_memory)
{
    for (int round = 0; round < 400; round++) {
        AUTO_BUFFER struct buffer state = {0};
        struct device_description description = {
            .kind = (enum device_kind)random_below(DEVICE_KIND_COUNT)};
        rig_create(description, disk_of(PAGE));
        rig_start();
        virtio_save(rig.device, &state);
        for (uint64_t changes = 1 + random_below(4); changes > 0; changes--)
            buffer_bytes(&state)[random_below(state.length)] = (uint8_t)random_below(256);
        if (!restore(description, disk_of(PAGE), &state))
            rig_serve();
        for (const struct queue *queue = rig.device->queues;
             queue < rig.device->queues + DEVICE_QUEUES_MAX; queue++)
            cr_assert(!queue->ready ||
                      (queue->size <= QUEUE_SIZE_MAX && queue->used_at.value < RIG_MEMORY));
    }
}

static void start_balloon(void)
{
    rig.ram = mmap(NULL, RIG_MEMORY, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    rig_create((struct device_description){.kind = DEVICE_BALLOON}, -1);
    rig_start();
    memset(rig.ram + RIG_BUFFERS_AT, 1, (size_t)3 * PAGE);
}

Test(balloon, drops_the_pages_that_are_reported_and_no_others, .init = start_balloon)
{
    RIG_OFFER(REPORTING, {RIG_BUFFERS_AT + PAGE, PAGE, true});
    rig_await(REPORTING);
    const uint8_t *page = rig.ram + RIG_BUFFERS_AT + PAGE;
    cr_assert(page[-1] == 1 && page[0] == 0 && page[PAGE - 1] == 0 && page[PAGE] == 1);
}

Test(balloon, a_part_of_a_page_is_a_fault, .init = start_balloon)
{
    RIG_OFFER(REPORTING, {RIG_BUFFERS_AT, 1, true});
    rig_serve();
    cr_assert(rig.stopped && rig.event == MONITOR_DEVICE_FAULT && rig.ram[RIG_BUFFERS_AT + 1] == 1);
}
