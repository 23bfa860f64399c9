/* Hard but lawful use of the devices. */
#include "exercises/exercise.h"
#include "vsock.h"

static struct ring rings[2];
static uint8_t data[65536], readback[SECTOR];

static void draw_random(void)
{
    virtio_start(virtio_find(VIRTIO_ID_RNG, 0), rings, 1);
    uint64_t value = 0;
    ring_transact(rings, &(struct piece){&value, sizeof value, true}, 1);
    print_value("random", value);
    void *past_the_program = (void *)((uintptr_t)data + (16 << 20));
    print_value("filled",
                ring_transact(rings, &(struct piece){past_the_program, 256 << 20, true}, 1));
}

/* A write whose header and data are cut into two descriptors at `cut`, read back whole. */
static bool write_split(uint32_t cut)
{
    struct {
        struct virtio_blk_outhdr header;
        uint8_t data[SECTOR];
    } request = {.header = {.type = VIRTIO_BLK_T_OUT, .sector = 1000 + cut}};
    uint8_t status = 0xff;
    memset(request.data, (int)cut, SECTOR);
    ring_transact(
        rings,
        (struct piece[]){{&request, cut, false},
                         {(uint8_t *)&request + cut, (uint32_t)sizeof request - cut, false},
                         {&status, 1, true}},
        3);
    return status == VIRTIO_BLK_S_OK &&
           disk_request(rings, VIRTIO_BLK_T_IN, 1000 + cut, readback, SECTOR) == VIRTIO_BLK_S_OK &&
           memcmp(readback, request.data, SECTOR) == 0;
}

static void use_disks(void)
{
    uint64_t scratch = virtio_find(VIRTIO_ID_BLOCK, SCRATCH_DISK);
    unsigned good = 0;
    virtio_start(scratch, rings, 1);
    for (uint32_t cut = 1; cut <= 32; cut++)
        good += write_split(cut);
    print_value("splits", good);
    uint32_t sectors = virtio_get(scratch, VIRTIO_MMIO_CONFIG);
    print_value("last-sector", disk_request(rings, VIRTIO_BLK_T_OUT, sectors - 1, data, SECTOR));
    print_value("past-end", disk_request(rings, VIRTIO_BLK_T_OUT, sectors - 1, data, 2 * SECTOR));
    print_value("wrapping", disk_request(rings, VIRTIO_BLK_T_OUT, UINT64_C(1) << 55, data, SECTOR));
    virtio_set(scratch, VIRTIO_MMIO_STATUS, 0);

    virtio_start(virtio_find(VIRTIO_ID_BLOCK, IMAGE_DISK), rings, 1);
    print_value("image-write", disk_request(rings, VIRTIO_BLK_T_OUT, 0, data, SECTOR));
    disk_request(rings, VIRTIO_BLK_T_IN, 0, readback, SECTOR);
    print_value("image-intact", memcmp(readback, "hsqs", 4) == 0);
}

static void change_live_queue(void)
{
    uint64_t device = virtio_find(VIRTIO_ID_BLOCK, IMAGE_DISK);
    virtio_start(device, rings, 1);
    virtio_set(device, VIRTIO_MMIO_QUEUE_READY, 0);
    virtio_set(device, VIRTIO_MMIO_QUEUE_NUM, 1);
    virtio_set(device, VIRTIO_MMIO_QUEUE_DESC_HIGH, UINT32_MAX);
    virtio_set(device, VIRTIO_MMIO_QUEUE_USED_LOW, 0);
    virtio_set(device, VIRTIO_MMIO_QUEUE_READY, 1);
    print_value("status", disk_request(rings, VIRTIO_BLK_T_IN, 0, readback, SECTOR));
}

/* After a reset, the buffers are the driver's again: nothing may be written to them. */
static void reset_in_flight(void)
{
    enum { ROUNDS = 50, REQUESTS = 32 };
    static const struct virtio_blk_outhdr header = {.type = VIRTIO_BLK_T_OUT, .sector = 4096};
    static uint8_t statuses[ROUNDS][REQUESTS];
    uint64_t device = virtio_find(VIRTIO_ID_BLOCK, SCRATCH_DISK);
    for (unsigned round = 0; round < ROUNDS; round++) {
        virtio_start(device, rings, 1);
        for (unsigned i = 0; i < REQUESTS; i++)
            ring_offer(rings, ring_chain(rings,
                                         (struct piece[]){{&header, sizeof header, false},
                                                          {data, sizeof data, false},
                                                          {&statuses[round][i], 1, true}},
                                         3));
        ring_notify(rings);
        ring_await(rings);
        virtio_set(device, VIRTIO_MMIO_STATUS, 0);
        memset(statuses[round], 0xaa, REQUESTS);
    }
    virtio_start(device, rings, 1);
    print_value("status", disk_request(rings, VIRTIO_BLK_T_IN, 0, readback, SECTOR));
    unsigned late = 0;
    for (unsigned i = 0; i < ROUNDS * REQUESTS; i++)
        late += statuses[i / REQUESTS][i % REQUESTS] != 0xaa;
    print_value("late-writes", late);
}

static void write_console(const void *bytes, size_t size)
{
    if (!rings[1].device)
        virtio_start(virtio_find(VIRTIO_ID_CONSOLE, 0), rings, 2);
    ring_transact(&rings[1], &(struct piece){bytes, (uint32_t)size, false}, 1);
}

static void crash_with_escapes(void)
{
    static const char words[] = "last \033]0;title\007words\xff\n";
    write_console(words, strlen(words));
    platform_reset();
}

static void flood_console(void)
{
    memset(data, 'x', sizeof data);
    for (;;)
        write_console(data, sizeof data);
}

static void print_open_port(uint32_t port)
{
    print_value("open", port);
}

static void scan_ports(void)
{
    enum { ALL_16_BITS = 65536, EDGE = 1024 };
    static const uint32_t other_addresses[] = {0, 1, VSOCK_GUEST_CID, 4, UINT32_MAX};
    vsock_scan(VSOCK_HOST_CID, 0, ALL_16_BITS, 1, print_open_port);
    vsock_scan(VSOCK_HOST_CID, VSOCK_CONTROL_PORT, ALL_16_BITS, ALL_16_BITS, print_open_port);
    vsock_scan(VSOCK_HOST_CID, UINT32_MAX - EDGE + 1, EDGE, 1, print_open_port);
    for (size_t i = 0; i < sizeof other_addresses / sizeof *other_addresses; i++)
        vsock_scan(other_addresses[i], 0, EDGE, 1, print_open_port);
    print("scanned\n");
}

const struct exercise device_exercises[] = {
    {"draw-random", draw_random},
    {"use-disks", use_disks},
    {"change-live-queue", change_live_queue},
    {"reset-in-flight", reset_in_flight},
    {"crash-with-escapes", crash_with_escapes},
    {"flood-console", flood_console},
    {"scan-ports", scan_ports},
    {"hang", platform_hang},
    {0},
};
