/* Each virtio device, between a driver and a backend that both follow the input. */
#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jailed/monitor/virtio/disk_ring.h"
#include "jailed/monitor/virtio/mmio.h"
#include "jailed/monitor/virtio/state.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "memory.h"

enum { STEPS_MAX = 128, SERVINGS_MAX = 4, CHAIN_MAX = 8 };
enum { DISK_SIZE = 16384, WATCHED_AT = 8192, WATCHED_SIZE = 1024, WATCHED_BYTE = 0xa5 };
/* The upper four bits also give the pace. */
enum option { READ_ONLY = 1, WITH_RING = 2, WATCHED = 4, PACED = 8, ANNEXED = 16 };

static struct bench {
    struct device_description description;
    unsigned options;
    struct virtio_device *device;
    int far_end; /* of its backend */
    struct watched_range range;
    struct bucket buckets[RATE_COUNT];
    bool is_woken, has_stopped;
    uint16_t next_descriptor[DEVICE_QUEUES_MAX], available[DEVICE_QUEUES_MAX];
} bench;
static uint8_t disk[DISK_SIZE];

STAND_IN(bool, disk_ring_open, struct io_uring *ring, unsigned entries, int file, bool writable)
{
    return bench.options & WITH_RING && real_disk_ring_open(ring, entries, file, writable);
}

static void on_interrupt(void *context)
{
    PROPERTY(bench.device->interrupt_status, "an interrupt has a cause");
}

static void on_wake(void *context)
{
    bench.is_woken = true;
}

static void on_stop(void *context, enum monitor_event event, const char *reason)
{
    PROPERTY(!bench.has_stopped && *reason, "a device stops once, and says why");
    bench.has_stopped = true;
}

static void on_watched_read(void *context, uint64_t start, uint64_t end)
{
    MILESTONE("a watched read is held");
    PROPERTY(start < bench.range.end && end > bench.range.start, "only a watched read is held");
}

static void create(void)
{
    enum device_kind kind = bench.description.kind;
    int backend = bench.far_end = -1;
    if (kind == DEVICE_BLOCK) {
        backend = file_holding(cursor_over(disk, sizeof disk));
        bench.far_end = dup(backend);
    } else if (kind != DEVICE_RNG && kind != DEVICE_BALLOON) {
        make_socket_pair(kind == DEVICE_NET || kind == DEVICE_FS ? SOCK_SEQPACKET : SOCK_STREAM,
                         &backend, &bench.far_end);
        setsockopt(backend, SOL_SOCKET, SO_SNDBUF, &(int){20000}, sizeof(int));
    }
    struct error error;
    struct virtio_host host = {&memory, NULL, on_interrupt, on_wake, on_stop};
    bench.has_stopped = false;
    bench.device = virtio_create(&bench.description, backend, host, &error);
    INVARIANT(bench.device);
    if (kind == DEVICE_BLOCK && bench.options & READ_ONLY && bench.options & ANNEXED)
        INVARIANT(virtio_block_annex(bench.device, file_holding(cursor_over(disk, WATCHED_AT))));
    if (bench.options & WATCHED)
        bench.device->watch = (struct virtio_watch){{&bench.range, 1}, on_watched_read};
    bench.device->pace.now = clock_now;
    for (size_t i = 0; i < RATE_COUNT && bench.options & PACED; i++) {
        bench.buckets[i].rate = UINT64_C(1) << (bench.options >> 4);
        bench.device->pace.buckets[i] = &bench.buckets[i];
    }
}

static void check_memory(void)
{
    bool is_guarded = bench.description.kind == DEVICE_BLOCK && bench.options & READ_ONLY &&
                      bench.options & WATCHED && bench.range.armed;
    memory_check(bench.device, is_guarded ? WATCHED_BYTE : -1);
}

static void destroy(void)
{
    virtio_destroy(bench.device);
    if (bench.description.kind == DEVICE_BLOCK && bench.options & READ_ONLY) {
        static uint8_t found[DISK_SIZE];
        ssize_t size = pread(bench.far_end, found, sizeof found, 0);
        PROPERTY(size <= 0 || memcmp(found, disk, (size_t)size) == 0,
                 "a read-only disk does not change");
    }
    if (bench.description.kind == DEVICE_BLOCK)
        PROPERTY(lseek(bench.far_end, 0, SEEK_END) <= DISK_SIZE, "a disk does not grow");
    descriptor_close(&bench.far_end);
}

static void set(uint32_t offset, uint32_t value)
{
    virtio_mmio_write(bench.device, offset, sizeof value, value);
}

static void serve(struct cursor *input)
{
    bench.is_woken = true;
    for (int i = 0; i < SERVINGS_MAX && bench.is_woken; i++) {
        bench.is_woken = false;
        virtio_serve(bench.device);
    }
    check_memory();
}

/* As a good driver does, as far as the input says. */
static void bring_up(struct cursor *input)
{
    uint8_t shape = draw_u8(input);
    set(VIRTIO_MMIO_STATUS, 0);
    check_memory();
    memory_clear_rings();
    set(VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1);
    set(VIRTIO_MMIO_DRIVER_FEATURES, 1);
    set(VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FEATURES_OK);
    for (uint32_t i = 0; i < bench.device->operations->queue_count; i++) {
        bench.next_descriptor[i] = bench.available[i] = 0;
        set(VIRTIO_MMIO_QUEUE_SEL, i);
        set(VIRTIO_MMIO_QUEUE_NUM, bench.device->operations->queue_size_max >> shape % 8 ?: 1);
        set(VIRTIO_MMIO_QUEUE_DESC_LOW, i * RING_SPACE);
        set(VIRTIO_MMIO_QUEUE_AVAIL_LOW, i * RING_SPACE + AVAILABLE_AT);
        set(VIRTIO_MMIO_QUEUE_USED_LOW, i * RING_SPACE + USED_AT);
        set(VIRTIO_MMIO_QUEUE_READY, !(shape & 8 << i));
    }
    if (!(shape & 0x80))
        set(VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_DRIVER_OK);
}

static void write_register(struct cursor *input)
{
    uint32_t offset = draw_u8(input) * 4U;
    set(offset, cursor_u32(input));
    check_memory();
}

static void access_oddly(struct cursor *input)
{
    uint32_t offset = draw_u16(input) % VIRTIO_MMIO_WINDOW, size = 1U << draw_u8(input) % 4;
    virtio_mmio_read(bench.device, offset, size);
    if (!virtio_mmio_is_lock_free(offset))
        virtio_mmio_write(bench.device, offset, size, draw_u8(input));
    check_memory();
}

static void read_register(struct cursor *input)
{
    virtio_mmio_read(bench.device, draw_u8(input) * 4U, sizeof(uint32_t));
}

static uint16_t size_of(unsigned queue)
{
    return (uint16_t)(bench.device->queues[queue].ready ? bench.device->queues[queue].size : 1);
}

static void make_available(unsigned queue, uint16_t head)
{
    uint64_t ring = queue * RING_SPACE + AVAILABLE_AT;
    size_t slot = bench.available[queue]++ % size_of(queue);
    memory_put(ring + sizeof(struct vring_avail) + slot * sizeof head, &head, sizeof head);
    memory_put(ring + offsetof(struct vring_avail, idx), &bench.available[queue], sizeof head);
}

/* A well-formed chain, perhaps many times over. Its readable buffers get bytes from the input. */
static void offer(struct cursor *input)
{
    unsigned queue = draw_u8(input) % bench.device->operations->queue_count;
    unsigned copies = draw_u8(input) ?: 1, count = draw_u8(input) % CHAIN_MAX ?: 1;
    struct vring_desc chain[CHAIN_MAX];
    for (unsigned i = 0; i < count; i++) {
        enum { WRITABLE = 1, IN_ROM = 2, HUGE = 4 };
        uint8_t kind = draw_u8(input);
        chain[i] = (struct vring_desc){.flags = kind & WRITABLE ? VRING_DESC_F_WRITE : 0};
        chain[i].addr = kind & IN_ROM ? ROM_AT : BUFFERS_AT + draw_u16(input);
        chain[i].len = kind & HUGE ? ROM_SIZE : draw_u16(input);
        if (!(kind & (WRITABLE | IN_ROM))) {
            struct cursor content = draw_piece(input);
            memory_put(chain[i].addr, content.bytes, content.left);
        }
    }
    uint16_t *next = &bench.next_descriptor[queue];
    while (copies-- > 0) {
        uint16_t head = *next;
        for (unsigned i = 0; i < count; i++) {
            struct vring_desc descriptor = chain[i];
            descriptor.next = (uint16_t)((*next + 1) % size_of(queue));
            descriptor.flags |= i + 1 < count ? VRING_DESC_F_NEXT : 0;
            memory_put_descriptor(queue, *next, descriptor);
            *next = descriptor.next;
        }
        make_available(queue, head);
    }
}

static void offer_and_serve(struct cursor *input)
{
    offer(input);
    set(VIRTIO_MMIO_QUEUE_NOTIFY, 0);
    serve(input);
}

static void spoil_descriptor(struct cursor *input)
{
    unsigned queue = draw_u8(input) % DEVICE_QUEUES_MAX;
    uint8_t index = draw_u8(input);
    struct vring_desc descriptor = {0};
    cursor_copy(input, &descriptor, sizeof descriptor);
    memory_put_descriptor(queue, index, descriptor);
}

static void relink_descriptor(struct cursor *input)
{
    unsigned queue = draw_u8(input) % DEVICE_QUEUES_MAX;
    uint8_t index = draw_u8(input);
    const struct vring_desc *table =
        (const void *)(memory.regions[0].host + (size_t)queue * RING_SPACE);
    struct vring_desc descriptor = table[index];
    descriptor.flags = draw_u8(input);
    descriptor.next = draw_u16(input);
    memory_put_descriptor(queue, index, descriptor);
}

static void spoil_available_ring(struct cursor *input)
{
    unsigned queue = draw_u8(input) % DEVICE_QUEUES_MAX;
    uint64_t field = draw_u8(input);
    uint16_t value = draw_u16(input);
    memory_put(queue * RING_SPACE + AVAILABLE_AT + field * sizeof value, &value, sizeof value);
}

static void feed_backend(struct cursor *input)
{
    size_t size = draw_u16(input);
    if (bench.description.kind != DEVICE_BLOCK)
        send(bench.far_end, memory.regions[1].host, size, 0);
    serve(input);
}

static void drain_backend(struct cursor *input)
{
    static uint8_t bytes[RAM_SIZE];
    while (bench.description.kind != DEVICE_BLOCK &&
           recv(bench.far_end, bytes, sizeof bytes, 0) > 0)
        ;
    serve(input);
}

static void break_backend(struct cursor *input)
{
    size_t size = draw_u16(input) % DISK_SIZE;
    if (bench.description.kind == DEVICE_BLOCK)
        INVARIANT(ftruncate(bench.far_end, MIN((off_t)size, lseek(bench.far_end, 0, SEEK_END))) ==
                  0);
    else
        descriptor_close(&bench.far_end);
}

static void disarm(struct cursor *input)
{
    check_memory();
    bench.range.armed = false;
    serve(input);
}

static void wait_a_while(struct cursor *input)
{
    let_time_pass(draw_u16(input) * MILLISECOND);
    serve(input);
}

/* Goes on with a new device, from a saved state that the input may have changed. */
static void save_and_restore(struct cursor *input)
{
    AUTO_BUFFER struct buffer state = {0};
    uint8_t how = draw_u8(input), cut = how & 2 ? draw_u8(input) : 0, changes = how >> 4;
    bench.device->is_cut_off = how & 1;
    virtio_save(bench.device, &state);
    check_memory();
    for (int i = 0; i < changes; i++) {
        size_t at = draw_u8(input) % state.length;
        buffer_bytes(&state)[at] = draw_u8(input);
    }
    destroy();
    create();
    struct cursor saved = cursor_over(buffer_bytes(&state), state.length - cut % state.length);
    const char *problem = virtio_restore(bench.device, &saved);
    PROPERTY(changes || cut || (!problem && cursor_finished(&saved)), "what is saved is restored");
    if (problem) {
        destroy();
        create();
    }
    check_memory();
}

void fuzz_prepare(void)
{
    memory_map();
    memset(disk, 1, sizeof disk);
    memset(disk + WATCHED_AT, WATCHED_BYTE, WATCHED_SIZE);
}

void fuzz_one(struct cursor input)
{
    static void (*const steps[])(struct cursor *) = {
        offer_and_serve,
        offer,
        serve,
        bring_up,
        write_register,
        read_register,
        access_oddly,
        spoil_descriptor,
        spoil_available_ring,
        feed_backend,
        drain_backend,
        break_backend,
        disarm,
        wait_a_while,
        save_and_restore,
        relink_descriptor,
    };
    bench = (struct bench){.range = {WATCHED_AT, WATCHED_AT + WATCHED_SIZE, true}};
    bench.description.kind = draw_u8(&input) % DEVICE_KIND_COUNT;
    bench.options = draw_u8(&input);
    bench.description.read_only = bench.options & READ_ONLY;
    memory_clear();
    create();
    for (int i = 0; i < STEPS_MAX && input.left > 0 && !input.failed; i++)
        DRAW_FROM(&input, steps)(&input);
    set(VIRTIO_MMIO_STATUS, 0);
    check_memory();
    destroy();
}
