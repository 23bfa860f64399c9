#include <fcntl.h>
#include <unistd.h>

#include "jailed/monitor/virtio/mmio.h"
#include "rig.h"

static int backend_for(enum device_kind kind)
{
    static const uint8_t disk[8192];
    return kind == DEVICE_BLOCK ? memory_file(disk, sizeof disk)
                                : open("/dev/null", O_RDWR | O_CLOEXEC);
}

static void enter_state(enum device_kind kind, int state)
{
    rig_create((struct device_description){.kind = kind}, backend_for(kind));
    if (state >= 1)
        rig_negotiate();
    if (state >= 2)
        rig_enable_queues();
    if (state >= 3)
        rig_set(VIRTIO_MMIO_STATUS, NEGOTIATED | VIRTIO_CONFIG_S_DRIVER_OK);
    rig_set(VIRTIO_MMIO_QUEUE_SEL, 0);
}

static bool same_shape(const struct queue *left, const struct queue *right)
{
    return left->size == right->size && left->ready == right->ready &&
           left->descriptors_at.value == right->descriptors_at.value &&
           left->available_at.value == right->available_at.value &&
           left->used_at.value == right->used_at.value && left->descriptors == right->descriptors;
}

static void write_everywhere(enum device_kind kind, int state)
{
    static const uint32_t values[] = {0, 1, 2, 3, 0x80, 0x101, 0x10000, UINT32_MAX};
    enter_state(kind, state);
    struct queue queue = rig.device->queues[0];
    uint64_t features = rig.device->driver_features;
    for (uint32_t offset = 0; offset < VIRTIO_MMIO_WINDOW; offset++) {
        for (uint32_t size = 1; size <= 8; size *= 2) {
            for (size_t i = 0; i < COUNT_OF(values) && !(offset == VIRTIO_MMIO_STATUS && size == 4);
                 i++) {
                virtio_mmio_write(rig.device, offset, size, values[i]);
                virtio_mmio_read(rig.device, offset, size);
                rig_serve();
                /* Queues may be described only between the features and their being ready. */
                if ((state != 1 && !same_shape(&queue, &rig.device->queues[0])) ||
                    (state > 0 && features != rig.device->driver_features))
                    cr_assert_fail("device %d, state %d: writing %#x to %#x changed what is frozen",
                                   kind, state, values[i], offset);
                rig_set(VIRTIO_MMIO_QUEUE_SEL, 0);
                rig_set(VIRTIO_MMIO_DRIVER_FEATURES_SEL, 0);
            }
        }
    }
}

Test(mmio, no_register_in_any_state_changes_what_is_frozen)
{
    for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++)
        for (int state = 0; state <= 3; state++)
            write_everywhere(kind, state);
    cr_assert(rig_get(VIRTIO_MMIO_QUEUE_READY) == 1 && !rig.stopped);
}

Test(mmio, a_driver_cannot_leave_a_state_except_by_reset)
{
    enter_state(DEVICE_RNG, 3);
    rig_set(VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_ACKNOWLEDGE);
    cr_assert(rig_get(VIRTIO_MMIO_STATUS) == (NEGOTIATED | VIRTIO_CONFIG_S_DRIVER_OK));
    rig_set(VIRTIO_MMIO_STATUS, 0);
    cr_assert(rig_get(VIRTIO_MMIO_STATUS) == 0 && rig_get(VIRTIO_MMIO_QUEUE_READY) == 0);
}

Test(mmio, refuses_a_legacy_driver_and_features_that_were_not_offered)
{
    static const uint32_t choices[][2] = {
        {0, 0}, {1U << VIRTIO_RING_F_INDIRECT_DESC, 1}, {0, 1 | 1U << (VIRTIO_F_RING_PACKED - 32)}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        enter_state(DEVICE_RNG, 0);
        for (uint32_t page = 0; page < 2; page++) {
            rig_set(VIRTIO_MMIO_DRIVER_FEATURES_SEL, page);
            rig_set(VIRTIO_MMIO_DRIVER_FEATURES, choices[i][page]);
        }
        rig_set(VIRTIO_MMIO_STATUS, NEGOTIATED | VIRTIO_CONFIG_S_DRIVER_OK);
        cr_assert(rig_get(VIRTIO_MMIO_STATUS) ==
                  (VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER));
    }
}

Test(mmio, serves_nothing_before_driver_ok_or_after_a_fault)
{
    struct vring_used_elem used;
    enter_state(DEVICE_RNG, 2);
    RIG_OFFER(0, {RIG_BUFFERS_AT, 8, true});
    rig_serve();
    cr_assert(!rig_take(0, &used));

    rig_start();
    RIG_OFFER(0, {RIG_MEMORY, 8, true});
    rig_serve();
    cr_assert(rig.stopped && rig.event == MONITOR_DEVICE_FAULT);
    rig_start();
    RIG_OFFER(0, {RIG_BUFFERS_AT, 8, true});
    rig_serve();
    cr_assert(!rig_take(0, &used) && rig_get(VIRTIO_MMIO_STATUS) & VIRTIO_CONFIG_S_NEEDS_RESET);
}

Test(mmio, interrupts_once_for_a_batch_unless_told_not_to)
{
    enter_state(DEVICE_RNG, 3);
    RIG_OFFER(0, {RIG_BUFFERS_AT, 8, true});
    RIG_OFFER(0, {RIG_BUFFERS_AT, 8, true});
    rig_serve();
    cr_assert(rig.interrupts == 1 &&
              rig_get(VIRTIO_MMIO_INTERRUPT_STATUS) == VIRTIO_MMIO_INT_VRING);
    rig_set(VIRTIO_MMIO_INTERRUPT_ACK, VIRTIO_MMIO_INT_VRING);
    rig.queues[0].ring.avail->flags = VRING_AVAIL_F_NO_INTERRUPT;
    RIG_OFFER(0, {RIG_BUFFERS_AT, 8, true});
    rig_serve();
    cr_assert(rig.interrupts == 1 && rig_get(VIRTIO_MMIO_INTERRUPT_STATUS) == 0);
}

Test(rng, fills_a_bounded_part_of_any_request)
{
    enter_state(DEVICE_RNG, 3);
    RIG_OFFER(0, {RIG_BUFFERS_AT, RIG_MEMORY - RIG_BUFFERS_AT, true});
    const uint64_t *words = (const void *)(rig.ram + RIG_BUFFERS_AT);
    cr_assert(rig_await(0) == 256 && words[0] != words[31] && words[31] && !words[32]);
}

Test(console, holds_the_guest_back_while_its_backend_is_full)
{
    enum { SIZE = 1 << 20 };
    static uint8_t received[SIZE];
    int ends[2];
    struct vring_used_elem used;
    cr_assert(pipe2(ends, O_NONBLOCK) == 0);
    rig_create((struct device_description){.kind = DEVICE_CONSOLE}, ends[1]);
    rig_start();
    for (size_t i = 0; i < SIZE; i++)
        rig.ram[RIG_BUFFERS_AT + i] = (uint8_t)(i % 251);
    RIG_OFFER(1, {RIG_BUFFERS_AT, 7, false}, {RIG_BUFFERS_AT + 7, SIZE - 7, false});
    rig_serve();
    cr_assert(!rig_take(1, &used) && rig.device->awaited.events == POLLOUT);
    for (ssize_t done = 0, size; (size = read(ends[0], received + done, (size_t)(SIZE - done))) > 0;
         done += size)
        rig_serve();
    cr_assert(rig_take(1, &used) && memcmp(received, rig.ram + RIG_BUFFERS_AT, SIZE) == 0);
}

Test(mmio, a_read_never_runs_past_the_devices_configuration)
{
    enter_state(DEVICE_RNG, 0);
    rig.device->config = "\1\2\3\4 not for the guest";
    rig.device->config_size = 4;
    cr_assert(virtio_mmio_read(rig.device, VIRTIO_MMIO_CONFIG + 2, 2) == 0x0403);
    cr_assert(virtio_mmio_read(rig.device, VIRTIO_MMIO_CONFIG + 2, 4) == 0);
}
