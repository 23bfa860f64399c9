#include "jailed/monitor/virtio/mmio.h"

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>
#include <string.h>

enum {
    MAGIC = 0x74726976, /* "virt" */
    VERSION = 2,
    VENDOR = 0x4e445243, /* "CRDN" */
    DRIVER_STATUS_BITS = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER |
                         VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK |
                         VIRTIO_CONFIG_S_FAILED,
};

bool virtio_mmio_is_lock_free(uint32_t offset)
{
    return offset == VIRTIO_MMIO_INTERRUPT_STATUS || offset == VIRTIO_MMIO_INTERRUPT_ACK;
}

static struct queue *selected_queue(struct virtio_device *device)
{
    return device->selected_queue < device->operations->queue_count
               ? &device->queues[device->selected_queue]
               : NULL;
}

static uint64_t read_config(const struct virtio_device *device, uint32_t offset, uint32_t size)
{
    uint64_t value = 0;
    if (size <= sizeof value && offset < device->config_size &&
        size <= device->config_size - offset)
        memcpy(&value, (const uint8_t *)device->config + offset, size);
    return value;
}

uint64_t virtio_mmio_read(struct virtio_device *device, uint32_t offset, uint32_t size)
{
    if (offset >= VIRTIO_MMIO_CONFIG)
        return read_config(device, offset - VIRTIO_MMIO_CONFIG, size);
    if (size != sizeof(uint32_t))
        return 0;
    switch (offset) {
    case VIRTIO_MMIO_MAGIC_VALUE:
        return MAGIC;
    case VIRTIO_MMIO_VERSION:
        return VERSION;
    case VIRTIO_MMIO_DEVICE_ID:
        return device->operations->id;
    case VIRTIO_MMIO_VENDOR_ID:
        return VENDOR;
    case VIRTIO_MMIO_DEVICE_FEATURES:
        return device->features_page < 2
                   ? (uint32_t)(device->features >> 32 * device->features_page)
                   : 0;
    case VIRTIO_MMIO_QUEUE_NUM_MAX:
        return selected_queue(device) ? device->operations->queue_size_max : 0;
    case VIRTIO_MMIO_QUEUE_READY:
        return selected_queue(device) && selected_queue(device)->ready;
    case VIRTIO_MMIO_INTERRUPT_STATUS:
        return device->interrupt_status;
    case VIRTIO_MMIO_STATUS:
        return device->status | (device->stopped ? VIRTIO_CONFIG_S_NEEDS_RESET : 0);
    case VIRTIO_MMIO_SHM_LEN_LOW:
    case VIRTIO_MMIO_SHM_LEN_HIGH:
        return UINT32_MAX; /* no shared memory region */
    default:
        return 0;
    }
}

static void set_half(uint64_t *field, bool high, uint32_t value)
{
    *field = high ? (*field & UINT32_MAX) | (uint64_t)value << 32 : (*field >> 32 << 32) | value;
}

static void write_status(struct virtio_device *device, uint32_t value)
{
    if (value == 0) {
        virtio_reset(device);
        /* Its thread may be waiting on a backend, which stays open for as long as it does. */
        device->host.wake(device->host.context);
        return;
    }
    uint32_t status = device->status | (value & DRIVER_STATUS_BITS);
    bool acceptable = !(device->driver_features & ~device->features) &&
                      device->driver_features & UINT64_C(1) << VIRTIO_F_VERSION_1;
    if (!acceptable)
        status &= ~(uint32_t)VIRTIO_CONFIG_S_FEATURES_OK;
    if (!(status & VIRTIO_CONFIG_S_FEATURES_OK))
        status &= ~(uint32_t)VIRTIO_CONFIG_S_DRIVER_OK;
    device->status = status;
    if (status & VIRTIO_CONFIG_S_DRIVER_OK)
        device->host.wake(device->host.context);
}

static void configure_queue(struct virtio_device *device, uint32_t offset, uint32_t value)
{
    struct queue *queue = selected_queue(device);
    uint32_t phase = device->status & (VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
    if (!queue || queue->ready || phase != VIRTIO_CONFIG_S_FEATURES_OK)
        return;
    switch (offset) {
    case VIRTIO_MMIO_QUEUE_NUM:
        queue->size = value;
        break;
    case VIRTIO_MMIO_QUEUE_DESC_LOW:
    case VIRTIO_MMIO_QUEUE_DESC_HIGH:
        set_half(&queue->descriptors_at.value, offset == VIRTIO_MMIO_QUEUE_DESC_HIGH, value);
        break;
    case VIRTIO_MMIO_QUEUE_AVAIL_LOW:
    case VIRTIO_MMIO_QUEUE_AVAIL_HIGH:
        set_half(&queue->available_at.value, offset == VIRTIO_MMIO_QUEUE_AVAIL_HIGH, value);
        break;
    case VIRTIO_MMIO_QUEUE_USED_LOW:
    case VIRTIO_MMIO_QUEUE_USED_HIGH:
        set_half(&queue->used_at.value, offset == VIRTIO_MMIO_QUEUE_USED_HIGH, value);
        break;
    case VIRTIO_MMIO_QUEUE_READY: {
        const char *broken = value == 1 ? queue_enable(queue, device->operations->queue_size_max,
                                                       device->host.memory)
                                        : NULL;
        if (broken)
            virtio_fault(device, broken);
        break;
    }
    default:
        break;
    }
}

void virtio_mmio_write(struct virtio_device *device, uint32_t offset, uint32_t size, uint32_t value)
{
    if (size != sizeof(uint32_t))
        return;
    switch (offset) {
    case VIRTIO_MMIO_DEVICE_FEATURES_SEL:
        device->features_page = value;
        break;
    case VIRTIO_MMIO_DRIVER_FEATURES_SEL:
        device->driver_features_page = value;
        break;
    case VIRTIO_MMIO_DRIVER_FEATURES:
        if (device->driver_features_page < 2 && !(device->status & VIRTIO_CONFIG_S_FEATURES_OK))
            set_half(&device->driver_features, device->driver_features_page, value);
        break;
    case VIRTIO_MMIO_QUEUE_SEL:
        device->selected_queue = value;
        break;
    case VIRTIO_MMIO_QUEUE_NOTIFY:
        device->host.wake(device->host.context);
        break;
    case VIRTIO_MMIO_INTERRUPT_ACK:
        device->interrupt_status &= ~value;
        break;
    case VIRTIO_MMIO_STATUS:
        write_status(device, value);
        break;
    default:
        if (offset < VIRTIO_MMIO_CONFIG)
            configure_queue(device, offset, value);
        else if (device->operations->configure)
            device->operations->configure(device, offset - VIRTIO_MMIO_CONFIG, value);
    }
}
