/* Every test of the device runs twice: with io_uring, and with it forbidden as Docker forbids it.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/virtio_blk.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "jailed/monitor/virtio/disk_ring.h"
#include "lib/base/descriptor.h"
#include "rig.h"

enum {
    SECTOR = 512,
    SECTORS = 4096,
    HEADER_AT = RIG_BUFFERS_AT,
    DATA_AT = HEADER_AT + 16,
    STATUS_AT = RIG_MEMORY - 256
};

static int disk;

static void forbid_io_uring(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    cr_assert(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(io_uring_setup), 0) == 0 &&
              seccomp_load(filter) == 0);
    seccomp_release(filter);
}

#define BLOCK_TEST(name) \
    static void name(void); \
    Test(block, name) \
    { \
        name(); \
    } \
    Test(block_without_io_uring, name) \
    { \
        forbid_io_uring(); \
        name(); \
    } \
    static void name(void)

static void start_disk(bool read_only)
{
    disk = memory_file("QFI\xfb", 4);
    cr_assert(ftruncate(disk, (off_t)SECTORS * SECTOR) == 0);
    rig_create((struct device_description){DEVICE_BLOCK, read_only, "name"}, dup(disk));
    rig_start();
}

static void put_header(uint32_t type, uint64_t sector)
{
    memcpy(rig.ram + HEADER_AT, &(struct virtio_blk_outhdr){.type = type, .sector = sector}, 16);
}

static uint16_t offer(uint32_t type, uint64_t sector, uint32_t size)
{
    put_header(type, sector);
    rig.ram[STATUS_AT] = 0xff;
    return RIG_OFFER(0, {HEADER_AT, 16, false}, {DATA_AT, size, type != VIRTIO_BLK_T_OUT},
                     {STATUS_AT, 1, true});
}

static uint8_t request(uint32_t type, uint64_t sector, uint32_t size)
{
    offer(type, sector, size);
    rig_await(0);
    return rig.ram[STATUS_AT];
}

BLOCK_TEST(a_request_means_the_same_however_it_is_split)
{
    start_disk(false);
    for (uint32_t cut = 0; cut <= 16 + SECTOR; cut++) {
        uint8_t expected[SECTOR];
        for (size_t i = 0; i < SECTOR; i++)
            expected[i] = rig.ram[DATA_AT + i] = (uint8_t)(cut + i);
        put_header(VIRTIO_BLK_T_OUT, cut);
        RIG_OFFER(0, {HEADER_AT, cut, false}, {HEADER_AT + cut, 16 + SECTOR - cut, false},
                  {STATUS_AT, 1, true}, {0, 0, true});
        bool written = rig_await(0) == 1 && rig.ram[STATUS_AT] == VIRTIO_BLK_S_OK;

        /* Here the status byte shares a descriptor with the data. */
        uint32_t header_cut = cut % 17, data_cut = cut % (SECTOR + 2);
        memset(rig.ram + DATA_AT, 0xff, SECTOR + 1);
        put_header(VIRTIO_BLK_T_IN, cut);
        RIG_OFFER(0, {HEADER_AT, header_cut, false},
                  {HEADER_AT + header_cut, 16 - header_cut, false}, {DATA_AT, data_cut, true},
                  {DATA_AT + data_cut, SECTOR + 1 - data_cut, true});
        cr_assert(written && rig_await(0) == SECTOR + 1 &&
                      rig.ram[DATA_AT + SECTOR] == VIRTIO_BLK_S_OK &&
                      memcmp(rig.ram + DATA_AT, expected, SECTOR) == 0,
                  "cut at %u", cut);
    }
}

BLOCK_TEST(a_disk_is_raw_whatever_it_looks_like)
{
    start_disk(true);
    cr_assert(rig_get(VIRTIO_MMIO_CONFIG) == SECTORS &&
              request(VIRTIO_BLK_T_IN, 0, SECTOR) == VIRTIO_BLK_S_OK);
    cr_assert_str_eq((char *)rig.ram + DATA_AT, "QFI\xfb");
}

BLOCK_TEST(no_request_grows_the_disk)
{
    static const uint64_t sectors[] = {SECTORS - 1, SECTORS, SECTORS + 1, 1ULL << 55, UINT64_MAX};
    start_disk(false);
    for (size_t i = 0; i < COUNT_OF(sectors); i++)
        cr_assert(request(VIRTIO_BLK_T_OUT, sectors[i], 2 * SECTOR) == VIRTIO_BLK_S_IOERR);
    cr_assert(request(VIRTIO_BLK_T_OUT, SECTORS - 1, SECTOR + 1) == VIRTIO_BLK_S_IOERR);
    cr_assert(request(VIRTIO_BLK_T_OUT, SECTORS - 2, 2 * SECTOR) == VIRTIO_BLK_S_OK);
    cr_assert(request(VIRTIO_BLK_T_DISCARD, 0, SECTOR) == VIRTIO_BLK_S_UNSUPP);
    cr_assert(lseek(disk, 0, SEEK_END) == (off_t)SECTORS * SECTOR && !rig.stopped);
}

BLOCK_TEST(a_read_only_disk_refuses_writes_even_if_its_file_would_not)
{
    char first;
    start_disk(true);
    cr_assert(request(VIRTIO_BLK_T_OUT, 0, SECTOR) == VIRTIO_BLK_S_IOERR &&
              read_exact_at(disk, &first, 1, 0) && first == 'Q');
}

BLOCK_TEST(a_header_that_the_read_overwrites_is_not_read_again)
{
    start_disk(true);
    put_header(VIRTIO_BLK_T_IN, 0);
    RIG_OFFER(0, {HEADER_AT, 16, false}, {HEADER_AT, SECTOR, true}, {STATUS_AT, 1, true});
    cr_assert(rig_await(0) == SECTOR + 1 && rig.ram[STATUS_AT] == VIRTIO_BLK_S_OK);
}

BLOCK_TEST(a_request_without_a_status_byte_is_a_fault)
{
    start_disk(false);
    RIG_OFFER(0, {HEADER_AT, 16, false}, {STATUS_AT, 0, true});
    rig_serve();
    cr_assert(rig.stopped && rig.event == MONITOR_DEVICE_FAULT);
}

BLOCK_TEST(a_full_queue_is_served_whole)
{
    start_disk(false);
    for (int i = 0; i < QUEUE_SIZE_MAX / 3; i++)
        offer(VIRTIO_BLK_T_OUT, 0, 64 * SECTOR);
    for (int i = 0; i < QUEUE_SIZE_MAX / 3; i++)
        cr_assert(rig_await(0) == 1);
}

BLOCK_TEST(after_a_reset_nothing_is_left_in_flight)
{
    start_disk(false);
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 16; i++)
            offer(VIRTIO_BLK_T_IN, 0, SECTORS * SECTOR);
        virtio_serve(rig.device);
        rig_start();
        rig.ram[DATA_AT] = rig.ram[STATUS_AT] = 0xaa;
        usleep(5000);
        rig_serve();
        cr_assert(rig.ram[DATA_AT] == 0xaa && rig.ram[STATUS_AT] == 0xaa &&
                  rig.queues[0].ring.used->idx == 0);
    }
}

BLOCK_TEST(a_host_that_cannot_write_is_not_the_guests_fault)
{
    start_disk(false);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){SECTOR, usual.rlim_max});
    offer(VIRTIO_BLK_T_OUT, 0, 2 * SECTOR);
    for (rig_serve(); !rig.stopped && rig_await_backend();)
        rig_serve();
    setrlimit(RLIMIT_FSIZE, &usual);
    cr_assert(rig.stopped && rig.event == MONITOR_FAILED);
    assert_contains(rig.reason, "the host cannot write");
}

static int submit(struct io_uring *ring, int operation, int fd, unsigned flags)
{
    static char byte;
    static const struct iovec part = {&byte, 1};
    struct io_uring_cqe *done;
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);
    io_uring_prep_rw(operation, entry, fd, &part, 1, 0);
    io_uring_sqe_set_flags(entry, flags);
    cr_assert(io_uring_submit(ring) == 1 && io_uring_wait_cqe(ring, &done) == 0);
    io_uring_cqe_seen(ring, done);
    return done->res;
}

Test(disk_ring, can_do_nothing_but_read_its_one_file)
{
    struct io_uring ring;
    int file = memory_file("x", 1);
    if (io_uring_queue_init(1, &ring, 0) < 0)
        cr_skip_test("this host has io_uring turned off");
    io_uring_queue_exit(&ring);
    cr_assert(disk_ring_open(&ring, 4, file, false));
    cr_assert(submit(&ring, IORING_OP_READV, DISK_RING_FILE, IOSQE_FIXED_FILE) == 1);
    cr_assert(submit(&ring, IORING_OP_READV, file, 0) == -EACCES);
    for (int operation = 0; operation < IORING_OP_LAST; operation++) {
        int result = operation == IORING_OP_READV
                         ? -EACCES
                         : submit(&ring, operation, DISK_RING_FILE, IOSQE_FIXED_FILE);
        cr_assert(result == -EACCES, "operation %d gave %d", operation, result);
    }
    cr_assert(io_uring_unregister_files(&ring) == -EACCES);
}

static struct watched_range ranges[] = {{4096, 4097, true}, {16384, 20000, true}};
static unsigned questions;

static void ask(void *context, uint64_t start, uint64_t end)
{
    questions++;
}

static void start_watched_disk(void)
{
    start_disk(true);
    cr_assert(write_all_at(disk, "decoy", 5, 16384));
    rig.device->watch = (struct virtio_watch){{ranges, COUNT_OF(ranges)}, ask};
}

BLOCK_TEST(a_read_is_held_exactly_if_it_touches_a_watched_range)
{
    start_watched_disk();
    for (int round = 0; round < 300; round++) {
        uint64_t first = random_below(48), count = 1 + random_below(12), end = first + count;
        bool touches = (first <= 8 && end > 8) || (first < 40 && end > 32);
        questions = 0;
        offer(VIRTIO_BLK_T_IN, first, (uint32_t)count * SECTOR);
        rig_serve();
        cr_assert(questions == touches, "sectors %lu to %lu", first, end);
        ranges[0].armed = ranges[1].armed = false;
        rig_await(0);
        ranges[0].armed = ranges[1].armed = true;
    }
}

BLOCK_TEST(a_held_read_yields_no_byte_and_holds_up_the_rest_until_it_is_disarmed)
{
    struct vring_used_elem used;
    start_watched_disk();
    offer(VIRTIO_BLK_T_IN, 32, SECTOR);
    offer(VIRTIO_BLK_T_IN, 32, SECTOR);
    rig_serve();
    ranges[0].armed = false;
    rig_serve();
    rig.device->operations->settle(rig.device);
    cr_assert(questions == 1 && !rig_take(0, &used) && rig.ram[DATA_AT] == 0);
    ranges[1].armed = false;
    cr_assert(rig_await(0) == SECTOR + 1 && rig_await(0) == SECTOR + 1 && rig.ram[DATA_AT] == 'd');
}

BLOCK_TEST(a_reset_forgets_a_held_read)
{
    start_watched_disk();
    offer(VIRTIO_BLK_T_IN, 32, SECTOR);
    rig_serve();
    rig_set(VIRTIO_MMIO_STATUS, 0);
    rig_start();
    ranges[1].armed = false;
    rig_serve();
    rig.device->operations->settle(rig.device);
    cr_assert(rig.ram[DATA_AT] == 0);
}

BLOCK_TEST(an_annex_follows_the_disk_and_is_as_read_only)
{
    enum { ANNEX_SECTORS = 2 };
    start_disk(true);
    int annex = memory_file("annex", 5);
    cr_assert(write_all_at(disk, "end", 3, (SECTORS - 1) * (uint64_t)SECTOR));
    cr_assert(ftruncate(annex, (off_t)ANNEX_SECTORS * SECTOR) == 0);
    cr_assert(virtio_block_annex(rig.device, annex));
    cr_assert(rig_get(VIRTIO_MMIO_CONFIG) == SECTORS + ANNEX_SECTORS);

    cr_assert(request(VIRTIO_BLK_T_IN, SECTORS, SECTOR) == VIRTIO_BLK_S_OK);
    cr_assert_str_eq((char *)rig.ram + DATA_AT, "annex");
    cr_assert(request(VIRTIO_BLK_T_IN, SECTORS - 1, 3 * SECTOR) == VIRTIO_BLK_S_OK);
    cr_assert_str_eq((char *)rig.ram + DATA_AT, "end");
    cr_assert_str_eq((char *)rig.ram + DATA_AT + SECTOR, "annex");
    cr_assert(request(VIRTIO_BLK_T_IN, SECTORS, 3 * SECTOR) == VIRTIO_BLK_S_IOERR);
    cr_assert(request(VIRTIO_BLK_T_OUT, SECTORS, SECTOR) == VIRTIO_BLK_S_IOERR);
}
