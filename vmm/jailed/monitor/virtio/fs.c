/* virtio-fs over a packet socket to cordon-share, a FUSE message in each packet. No message is
 * looked at. One request is under way at a time, so each answer goes straight into the buffers that
 * came with its request. A request that has no such buffers gets no answer. */
#include <errno.h>
#include <linux/virtio_fs.h>
#include <linux/virtio_ids.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "jailed/monitor/virtio/device.h"
#include "jailed/monitor/virtio/queue.h"
#include "lib/base/error.h"
#include "lib/protocol/machine.h"
#include "lib/protocol/share_device.h"

enum { URGENT_QUEUE, REQUEST_QUEUE, QUEUE_COUNT };

struct fs {
    struct virtio_device device;
    struct virtio_fs_config config;
    enum { HOLDS_NOTHING, HOLDS_UNSENT, HOLDS_SENT } holds;
    bool is_owed_an_answer; /* to a request that a reset has forgotten */
    unsigned queue;
    int64_t due;
    struct chain chain;
};

/* If the server has gone, that is for the supervisor to act on. */
static bool must_wait(struct fs *fs, ssize_t result, short event)
{
    if (result < 0 && (errno == EAGAIN || errno == EINTR))
        fs->device.awaited = (struct pollfd){.fd = fs->device.backend, .events = event};
    return result <= 0;
}

static bool take(struct fs *fs)
{
    struct virtio_device *device = &fs->device;
    fs->queue = virtio_pop(device, REQUEST_QUEUE, &fs->chain) ? REQUEST_QUEUE : URGENT_QUEUE;
    if (fs->queue == URGENT_QUEUE && !virtio_pop(device, URGENT_QUEUE, &fs->chain))
        return false;
    size_t size = fs->chain.readable.size;
    if (size == 0 || size > SHARE_MESSAGE_MAX) {
        virtio_fault(device, "a request is empty, or longer than any that was agreed");
        return false;
    }
    int64_t by_size = virtio_charge(device, RATE_DISK_BYTES, (uint32_t)size);
    int64_t by_count = virtio_charge(device, RATE_DISK_OPERATIONS, 1);
    fs->due = MAX(fs->due, MAX(by_size, by_count));
    fs->holds = HOLDS_UNSENT;
    return true;
}

static void give_back(struct fs *fs, uint32_t written)
{
    fs->holds = HOLDS_NOTHING;
    queue_push(&fs->device.queues[fs->queue], &fs->chain, written);
    virtio_announce(&fs->device);
}

static bool send_request(struct fs *fs)
{
    const struct span *request = &fs->chain.readable;
    if (!virtio_is_due(&fs->device, fs->due) ||
        must_wait(fs, writev(fs->device.backend, request->parts, request->count), POLLOUT))
        return false;
    fs->holds = HOLDS_SENT;
    if (fs->chain.writable.size == 0)
        give_back(fs, 0);
    return true;
}

/* An answer's size is known only once it is read, so it is the next request that waits. */
static bool receive_answer(struct fs *fs)
{
    const struct span *room = &fs->chain.writable;
    ssize_t size = readv(fs->device.backend, room->parts, room->count);
    if (must_wait(fs, size, POLLIN))
        return false;
    fs->due = virtio_charge(&fs->device, RATE_DISK_BYTES, (uint32_t)size);
    give_back(fs, (uint32_t)size);
    return true;
}

static void serve(struct virtio_device *device)
{
    struct fs *fs = (struct fs *)device;
    if (fs->is_owed_an_answer &&
        must_wait(fs, readv(device->backend, &(struct iovec){&(char){0}, 1}, 1), POLLIN))
        return;
    fs->is_owed_an_answer = false;
    while (fs->holds == HOLDS_NOTHING  ? take(fs)
           : fs->holds == HOLDS_UNSENT ? send_request(fs)
                                       : receive_answer(fs))
        ;
}

static void reset(struct virtio_device *device)
{
    struct fs *fs = (struct fs *)device;
    fs->is_owed_an_answer |= fs->holds == HOLDS_SENT;
    fs->holds = HOLDS_NOTHING;
}

static bool open_fs(struct virtio_device *device, const struct device_description *description,
                    struct error *error)
{
    struct fs *fs = (struct fs *)device;
    fs->config = (struct virtio_fs_config){.tag = SHARE_TAG, .num_request_queues = 1};
    device->config = &fs->config;
    device->config_size = sizeof fs->config;
    return true;
}

const struct virtio_operations virtio_fs = {
    .id = VIRTIO_ID_FS,
    .queue_count = QUEUE_COUNT,
    .queue_size_max = QUEUE_SIZE_MAX,
    .size = sizeof(struct fs),
    .open = open_fs,
    .serve = serve,
    .reset = reset,
};
