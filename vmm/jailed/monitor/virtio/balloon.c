/* virtio-balloon, for free page reporting alone: memory that the guest has freed goes back to the
 * host. The balloon's target size is always 0, and what a driver puts in it anyway is ignored. */
#include <linux/virtio_balloon.h>
#include <linux/virtio_ids.h>
#include <sys/mman.h>

#include "jailed/monitor/virtio/device.h"

/* Queues that belong to features which are not offered take no number. */
enum { INFLATE_QUEUE, DEFLATE_QUEUE, REPORTING_QUEUE, QUEUE_COUNT };
enum { PAGE = 4096 };

/* A page that is dropped reads as zeros or, in a restored machine, as it was saved. The driver
 * expects neither, since page poisoning is not offered. */
static void release(struct virtio_device *device, const struct span *pages)
{
    for (const struct iovec *part = pages->parts; part < pages->parts + pages->count; part++) {
        if ((uintptr_t)part->iov_base % PAGE || part->iov_len % PAGE) {
            virtio_fault(device, "a report of free memory is not of whole pages");
            return;
        }
        madvise(part->iov_base, part->iov_len, MADV_DONTNEED);
    }
}

static void serve(struct virtio_device *device)
{
    struct chain chain;
    for (unsigned queue = 0; queue < QUEUE_COUNT; queue++) {
        while (virtio_pop(device, queue, &chain)) {
            if (queue == REPORTING_QUEUE)
                release(device, &chain.writable);
            queue_push(&device->queues[queue], &chain, 0);
        }
    }
}

static bool open_balloon(struct virtio_device *device, const struct device_description *description,
                         struct error *error)
{
    static const struct virtio_balloon_config config;
    device->config = &config;
    device->config_size = sizeof config;
    device->features |= 1U << VIRTIO_BALLOON_F_REPORTING;
    return true;
}

const struct virtio_operations virtio_balloon = {
    .id = VIRTIO_ID_BALLOON,
    .queue_count = QUEUE_COUNT,
    .queue_size_max = 32, /* Linux reports this many ranges at once */
    .size = sizeof(struct virtio_device),
    .open = open_balloon,
    .serve = serve,
};
