#include "jailed/monitor/virtio/device.h"

#include <errno.h>
#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

static const struct virtio_operations *const operations_by_kind[DEVICE_KIND_COUNT] = {
    [DEVICE_CONSOLE] = &virtio_console, [DEVICE_RNG] = &virtio_rng,
    [DEVICE_VSOCK] = &virtio_vsock,     [DEVICE_BLOCK] = &virtio_block,
    [DEVICE_BALLOON] = &virtio_balloon, [DEVICE_NET] = &virtio_net,
    [DEVICE_FS] = &virtio_fs,
};

struct virtio_device *virtio_create(const struct device_description *description, int backend,
                                    struct virtio_host host, struct error *error)
{
    INVARIANT(description->kind < DEVICE_KIND_COUNT);
    const struct virtio_operations *operations = operations_by_kind[description->kind];
    struct virtio_device *device = heap_zeroed(operations->size);
    device->operations = operations;
    device->host = host;
    device->backend = backend;
    device->features = UINT64_C(1) << VIRTIO_F_VERSION_1;
    device->awaited.fd = -1;
    device->serve_at = NEVER;
    if (!operations->open || operations->open(device, description, error))
        return device;
    virtio_destroy(device);
    return NULL;
}

void virtio_destroy(struct virtio_device *device)
{
    virtio_reset(device);
    if (device->operations->close)
        device->operations->close(device);
    descriptor_close(&device->backend);
    free(device);
}

void virtio_announce(struct virtio_device *device)
{
    bool owed = false;
    for (uint32_t i = 0; i < device->operations->queue_count; i++)
        owed |= queue_take_interrupt(&device->queues[i]);
    if (owed) {
        device->interrupt_status |= VIRTIO_MMIO_INT_VRING;
        device->host.interrupt(device->host.context);
    }
}

void virtio_serve(struct virtio_device *device)
{
    device->awaited.fd = -1;
    device->serve_at = NEVER;
    if (device->stopped || !(device->status & VIRTIO_CONFIG_S_DRIVER_OK))
        return;
    device->budget = DEVICE_BUDGET;
    device->operations->serve(device);
    virtio_announce(device);
    if (device->budget == 0)
        device->host.wake(device->host.context);
}

void virtio_reset(struct virtio_device *device)
{
    if (device->operations->reset)
        device->operations->reset(device);
    memset(device->queues, 0, sizeof device->queues);
    device->status = 0;
    device->driver_features = 0;
    device->features_page = device->driver_features_page = device->selected_queue = 0;
    device->interrupt_status = 0;
}

bool virtio_pop(struct virtio_device *device, unsigned queue, struct chain *chain)
{
    bool popped = false;
    if (device->stopped || device->budget == 0)
        return false;
    const char *broken = queue_pop(&device->queues[queue], chain, &popped);
    if (broken)
        virtio_fault(device, broken);
    device->budget -= popped;
    return popped;
}

int64_t virtio_charge(struct virtio_device *device, enum rate rate, uint32_t amount)
{
    struct bucket *bucket = device->pace.buckets[rate];
    return bucket ? bucket_take(bucket, amount, device->pace.now()) : 0;
}

bool virtio_is_due(struct virtio_device *device, int64_t moment)
{
    if (moment <= 0 || moment <= device->pace.now())
        return true;
    device->serve_at = MIN(device->serve_at, moment);
    return false;
}

static void stop(struct virtio_device *device, enum monitor_event event, const char *reason)
{
    if (device->stopped)
        return;
    device->stopped = true;
    device->host.stop(device->host.context, event, reason);
}

void virtio_fault(struct virtio_device *device, const char *rule)
{
    stop(device, MONITOR_DEVICE_FAULT, rule);
}

void virtio_fail(struct virtio_device *device, const char *doing)
{
    struct error error;
    error_set_errno(&error, "%s", doing);
    if (errno == ENOSPC || errno == EDQUOT)
        error_add_remedy(&error, "; free some room on the disk that holds Cordon's cache");
    stop(device, MONITOR_FAILED, error.message);
}
