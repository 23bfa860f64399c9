/* virtio-blk over a raw file. The content is never looked at.
 *
 * No flush is offered: every writable disk is thrown away with its sandbox, so a task's fsync
 * costs the host nothing. */
#include <errno.h>
#include <linux/virtio_blk.h>
#include <linux/virtio_ids.h>
#include <linux/virtio_mmio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "jailed/monitor/virtio/device.h"
#include "jailed/monitor/virtio/disk_ring.h"
#include "lib/base/descriptor.h"
#include "lib/formats/mosaic.h"

enum { SECTOR_SIZE = 512, REQUESTS_MAX = 16 };

struct request {
    bool in_flight;
    bool writing;
    bool asked_about;
    int64_t due;
    uint64_t offset;
    struct span *data; /* what is left to transfer */
    uint8_t *status;
    uint32_t bytes_for_guest;
    struct chain *chain;
};

struct block {
    struct virtio_device device;
    struct virtio_blk_config config;
    char serial[VIRTIO_BLK_ID_BYTES];
    bool read_only;
    uint64_t size;        /* of the backend */
    int annex;            /* what follows that; -1 if nothing does */
    struct mosaic pieces; /* if the backend is a bundle */
    bool has_ring;
    struct io_uring ring;
    unsigned in_flight;
    struct request *held; /* no other is taken meanwhile, so it is the last */
    struct request requests[REQUESTS_MAX];
    struct chain *chains; /* not cleared, so those that are never used take no memory */
};

static void finish(struct block *block, struct request *request, uint8_t status)
{
    *request->status = status;
    queue_push(&block->device.queues[0], request->chain,
               status == VIRTIO_BLK_S_OK ? request->bytes_for_guest + 1 : 1);
}

/* Takes the result of one transfer, and says whether the request needs another. */
static bool transferred(struct block *block, struct request *request, ssize_t result)
{
    if (result <= 0 && result != -EINTR) {
        errno = result ? (int)-result : ENODATA;
        virtio_fail(&block->device, request->writing ? "the host cannot write the sandbox's disk"
                                                     : "the host cannot read the sandbox's disk");
        return false;
    }
    if (result > 0) {
        span_skip(request->data, (size_t)result);
        request->offset += (uint64_t)result;
    }
    if (request->data->size == 0)
        finish(block, request, VIRTIO_BLK_S_OK);
    return request->data->size > 0;
}

static void transfer_now(struct block *block, struct request *request)
{
    ssize_t result;
    do {
        bool in_annex = request->offset >= block->size;
        result = block->pieces.size && !in_annex
                     ? mosaic_read_some(&block->pieces, request->data->parts, request->data->count,
                                        request->offset)
                     : (request->writing ? pwritev : preadv)(
                           in_annex ? block->annex : block->device.backend, request->data->parts,
                           request->data->count,
                           (off_t)(request->offset - (in_annex ? block->size : 0)));
    } while (transferred(block, request, result < 0 ? -errno : result));
}

static void transfer_later(struct block *block, struct request *request)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&block->ring);
    INVARIANT(entry);
    io_uring_prep_rw(request->writing ? IORING_OP_WRITEV : IORING_OP_READV, entry, DISK_RING_FILE,
                     request->data->parts, (unsigned)request->data->count, request->offset);
    io_uring_sqe_set_flags(entry, IOSQE_FIXED_FILE);
    io_uring_sqe_set_data(entry, request);
    request->in_flight = true;
    block->in_flight++;
}

/* The ring has only the backend. What is on it stays on it, as a thread that drains it may make no
 * other call. */
static void transfer(struct block *block, struct request *request)
{
    if (request->writing && block->device.written_blocks)
        for (uint64_t at = request->offset / WRITTEN_BLOCK;
             at * WRITTEN_BLOCK < request->offset + request->data->size; at++)
            block->device.written_blocks[at] = 1;
    bool by_ring = block->has_ring && request->offset + request->data->size <= block->size;
    (by_ring ? transfer_later : transfer_now)(block, request);
}

static bool is_watched(const struct block *block, const struct request *request)
{
    struct watched_table table = block->device.watch.table;
    FOR_EACH_WATCHED (i, table, request->offset, request->offset + request->data->size)
        if (table.ranges[i].armed)
            return true;
    return false;
}

/* A request is held until the rate limits allow it, and then for as long as it is watched. */
static void try_held(struct block *block)
{
    struct request *request = block->held;
    if (!virtio_is_due(&block->device, request->due))
        return;
    if (!is_watched(block, request)) {
        block->held = NULL;
        transfer(block, request);
    } else if (!request->asked_about) {
        request->asked_about = true;
        block->device.watch.ask(block->device.host.context, request->offset,
                                request->offset + request->data->size);
    }
}

static void admit(struct block *block, struct request *request)
{
    int64_t by_size = virtio_charge(&block->device, RATE_DISK_BYTES, (uint32_t)request->data->size);
    int64_t by_count = virtio_charge(&block->device, RATE_DISK_OPERATIONS, 1);
    request->due = MAX(by_size, by_count);
    request->asked_about = false;
    block->held = request;
    try_held(block);
}

static void start_transfer(struct block *block, struct request *request, uint64_t sector)
{
    request->data = request->writing ? &request->chain->readable : &request->chain->writable;
    size_t size = request->data->size;
    request->offset = sector * SECTOR_SIZE;
    request->bytes_for_guest = request->writing ? 0 : (uint32_t)size;
    if (size % SECTOR_SIZE || sector > block->config.capacity ||
        size / SECTOR_SIZE > block->config.capacity - sector ||
        (request->writing && block->read_only))
        finish(block, request, VIRTIO_BLK_S_IOERR);
    else if (size == 0)
        finish(block, request, VIRTIO_BLK_S_OK);
    else
        admit(block, request);
}

static void start(struct block *block, struct request *request)
{
    struct span *writable = &request->chain->writable;
    struct virtio_blk_outhdr header;
    if (!span_read(&request->chain->readable, &header, sizeof header) || writable->size == 0) {
        virtio_fault(&block->device, "a disk request lacks its header or its status byte");
        return;
    }
    const struct iovec *last = &writable->parts[writable->count - 1];
    while (last->iov_len == 0)
        last--;
    request->status = (uint8_t *)last->iov_base + last->iov_len - 1;
    span_truncate(writable, writable->size - 1);

    request->writing = header.type == VIRTIO_BLK_T_OUT;
    if (request->writing || header.type == VIRTIO_BLK_T_IN) {
        start_transfer(block, request, header.sector);
    } else if (header.type == VIRTIO_BLK_T_GET_ID) {
        request->bytes_for_guest = sizeof block->serial;
        bool fits = span_write(writable, block->serial, sizeof block->serial);
        finish(block, request, fits ? VIRTIO_BLK_S_OK : VIRTIO_BLK_S_IOERR);
    } else {
        finish(block, request, VIRTIO_BLK_S_UNSUPP);
    }
}

/* Submits what is prepared, and takes what has completed. Returns how many did. */
static unsigned turn_ring(struct block *block, unsigned wait_for)
{
    unsigned completed = 0;
    int result = io_uring_submit_and_wait(&block->ring, wait_for);
    if (result < 0 && result != -EINTR) {
        errno = -result;
        virtio_fail(&block->device, "cannot submit disk requests");
    }
    for (struct io_uring_cqe *entry; io_uring_peek_cqe(&block->ring, &entry) == 0; completed++) {
        struct request *request = io_uring_cqe_get_data(entry);
        result = entry->res;
        io_uring_cqe_seen(&block->ring, entry);
        request->in_flight = false;
        block->in_flight--;
        if (transferred(block, request, result))
            transfer(block, request);
    }
    return completed;
}

static void serve(struct virtio_device *device)
{
    struct block *block = (struct block *)device;
    if (block->held)
        try_held(block);
    do {
        for (struct request *request = block->requests; request < block->requests + REQUESTS_MAX;) {
            if (request->in_flight)
                request++;
            else if (!block->held && virtio_pop(device, 0, request->chain))
                start(block, request);
            else
                break;
        }
    } while (block->in_flight > 0 && turn_ring(block, 0) > 0);
    if (block->in_flight > 0)
        device->awaited = (struct pollfd){.fd = block->ring.ring_fd, .events = POLLIN};
}

static void drain(struct virtio_device *device)
{
    struct block *block = (struct block *)device;
    while (block->in_flight > 0)
        turn_ring(block, 1);
}

static void reset(struct virtio_device *device)
{
    drain(device);
    ((struct block *)device)->held = NULL;
}

static void save(const struct virtio_device *device, struct buffer *state)
{
    buffer_put_u64(state, ((const struct block *)device)->config.capacity);
}

/* A template is saved with empty disks, which its guest then sees grow. */
static void restore(struct virtio_device *device, struct cursor *state)
{
    if (cursor_u64(state) != ((struct block *)device)->config.capacity)
        device->interrupt_status |= VIRTIO_MMIO_INT_CONFIG;
}

static bool open_block(struct virtio_device *device, const struct device_description *description,
                       struct error *error)
{
    struct block *block = (struct block *)device;
    block->annex = -1;
    block->chains = heap_resize(NULL, REQUESTS_MAX * sizeof *block->chains);
    for (size_t i = 0; i < REQUESTS_MAX; i++)
        block->requests[i].chain = &block->chains[i];
    bool is_pieced = description->read_only && is_bundle_of_pieces(device->backend);
    off_t size = !is_pieced ? lseek(device->backend, 0, SEEK_END)
                 : mosaic_open(&block->pieces, device->backend) ? (off_t)block->pieces.size
                                                                : -1;
    if (is_pieced)
        descriptor_close(&device->backend);
    if (size < 0)
        return fail_errno(error, "cannot measure a disk");
    _Static_assert(sizeof block->serial == sizeof description->name, "a name is a serial number");
    memcpy(block->serial, description->name, sizeof block->serial);
    block->read_only = description->read_only;
    block->size = (uint64_t)size;
    block->config.capacity = block->size / SECTOR_SIZE;
    block->config.seg_max = QUEUE_SIZE_MAX / 2 - 2;
    device->config = &block->config;
    device->config_size = sizeof block->config;
    device->features |= 1U << VIRTIO_BLK_F_SEG_MAX | (block->read_only ? 1U << VIRTIO_BLK_F_RO : 0);
    block->has_ring = !is_pieced && disk_ring_open(&block->ring, REQUESTS_MAX, device->backend,
                                                   !block->read_only);
    return true;
}

bool virtio_block_annex(struct virtio_device *device, int file)
{
    struct block *block = (struct block *)device;
    INVARIANT(device->operations == &virtio_block && block->read_only);
    block->annex = file;
    off_t size = lseek(file, 0, SEEK_END);
    block->config.capacity = (block->size + (uint64_t)MAX(size, 0)) / SECTOR_SIZE;
    return size >= 0;
}

static void close_block(struct virtio_device *device)
{
    struct block *block = (struct block *)device;
    descriptor_close(&block->annex);
    mosaic_close(&block->pieces);
    free(block->chains);
    if (block->has_ring)
        io_uring_queue_exit(&block->ring);
}

const struct virtio_operations virtio_block = {
    .id = VIRTIO_ID_BLOCK,
    .queue_count = 1,
    .queue_size_max = QUEUE_SIZE_MAX,
    .size = sizeof(struct block),
    .open = open_block,
    .serve = serve,
    .reset = reset,
    .settle = drain,
    .save = save,
    .restore = restore,
    .close = close_block,
};
