/* Malformed virtqueues. The monitor must end the VM at each. */
#include "exercises/exercise.h"

static struct ring ring;
static const struct virtio_blk_outhdr header = {.type = VIRTIO_BLK_T_OUT, .sector = 4096};
static uint8_t data[65536], status;

/* A good request, as descriptors 0 to 2, for the caller to spoil. */
static void prepare(void)
{
    virtio_start(virtio_find(VIRTIO_ID_BLOCK, SCRATCH_DISK), &ring, 1);
    ring_chain(&ring,
               (struct piece[]){
                   {&header, sizeof header, false}, {data, sizeof data, false}, {&status, 1, true}},
               3);
}

static void submit(uint16_t head)
{
    ring_offer(&ring, head);
    ring_notify(&ring);
    ring_await(&ring);
    print("survived\n");
}

static void buffer_outside(void)
{
    prepare();
    ring.descriptors[1].addr = UINT64_C(1) << 40;
    submit(0);
}

static void buffer_wraps(void)
{
    prepare();
    ring.descriptors[1].addr = UINT64_MAX - 100;
    submit(0);
}

static void chain_loops(void)
{
    prepare();
    ring.descriptors[1].next = 0;
    submit(0);
}

static void head_past_table(void)
{
    prepare();
    submit(RING_SIZE);
}

static void index_runs_ahead(void)
{
    prepare();
    ring.available.index = 2 * RING_SIZE;
    submit(0);
}

static void indirect(void)
{
    prepare();
    ring.descriptors[0].flags |= VRING_DESC_F_INDIRECT;
    submit(0);
}

static void header_short(void)
{
    prepare();
    ring.descriptors[0].len = sizeof header - 1;
    ring.descriptors[0].next = 2;
    submit(0);
}

/* Both become visible at once, so the device takes the second while it works on the first. */
static void head_twice(void)
{
    prepare();
    ring.available.heads[0] = ring.available.heads[1] = 0;
    ring.available.index = 1;
    submit(0);
}

static void spoil_ring(uint32_t offset, uint32_t value)
{
    uint64_t device = virtio_find(VIRTIO_ID_RNG, 0);
    virtio_begin(device);
    virtio_describe_ring(device, 0, &ring);
    virtio_set(device, offset, value);
    virtio_set(device, VIRTIO_MMIO_QUEUE_READY, 1);
    print("survived\n");
}

static void ring_too_large(void)
{
    spoil_ring(VIRTIO_MMIO_QUEUE_NUM, 32768);
}

static void ring_outside(void)
{
    spoil_ring(VIRTIO_MMIO_QUEUE_USED_HIGH, 0x100);
}

const struct exercise fault_exercises[] = {
    {"buffer-outside", buffer_outside},
    {"buffer-wraps", buffer_wraps},
    {"chain-loops", chain_loops},
    {"head-past-table", head_past_table},
    {"index-runs-ahead", index_runs_ahead},
    {"indirect", indirect},
    {"header-short", header_short},
    {"head-twice", head_twice},
    {"ring-too-large", ring_too_large},
    {"ring-outside", ring_outside},
    {0},
};
