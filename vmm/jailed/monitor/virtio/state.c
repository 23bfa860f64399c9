#include "jailed/monitor/virtio/state.h"

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>

/* A device holds at most the last chain that it took, and has not acted on it. So a restored one
 * takes that chain again, and one index says where a queue stands. */
static void save_queue(const struct queue *queue, struct buffer *state)
{
    buffer_put_u32(state, queue->ready);
    buffer_put_u32(state, queue->size);
    buffer_put_u64(state, queue->descriptors_at.value);
    buffer_put_u64(state, queue->available_at.value);
    buffer_put_u64(state, queue->used_at.value);
    buffer_put_u32(state, queue->next_used);
}

static const char *restore_queue(struct virtio_device *device, struct queue *queue,
                                 struct cursor *state)
{
    bool ready = cursor_u32(state);
    queue->size = cursor_u32(state);
    queue->descriptors_at.value = cursor_u64(state);
    queue->available_at.value = cursor_u64(state);
    queue->used_at.value = cursor_u64(state);
    queue->next_available = queue->next_used = (uint16_t)cursor_u32(state);
    return ready ? queue_enable(queue, device->operations->queue_size_max, device->host.memory)
                 : NULL;
}

void virtio_save(struct virtio_device *device, struct buffer *state)
{
    if (device->operations->settle)
        device->operations->settle(device);
    virtio_announce(device);
    buffer_put_u32(state, device->operations->id);
    buffer_put_u32(state, device->status);
    buffer_put_u64(state, device->driver_features);
    buffer_put_u32(state, device->features_page);
    buffer_put_u32(state, device->driver_features_page);
    buffer_put_u32(state, device->selected_queue);
    buffer_put_u32(state, device->interrupt_status);
    for (uint32_t i = 0; i < device->operations->queue_count; i++)
        save_queue(&device->queues[i], state);
    if (device->operations->save)
        device->operations->save(device, state);
}

const char *virtio_restore(struct virtio_device *device, struct cursor *state)
{
    if (cursor_u32(state) != device->operations->id)
        return "its devices are not this machine's";
    device->status = cursor_u32(state) & UINT8_MAX;
    device->driver_features = cursor_u64(state);
    device->features_page = cursor_u32(state);
    device->driver_features_page = cursor_u32(state);
    device->selected_queue = cursor_u32(state);
    device->interrupt_status = cursor_u32(state) & (VIRTIO_MMIO_INT_VRING | VIRTIO_MMIO_INT_CONFIG);
    if (device->status & VIRTIO_CONFIG_S_FEATURES_OK && device->driver_features & ~device->features)
        return "a driver uses a feature that its device does not offer";
    for (uint32_t i = 0; i < device->operations->queue_count; i++) {
        const char *broken = restore_queue(device, &device->queues[i], state);
        if (broken)
            return broken;
    }
    if (device->operations->restore)
        device->operations->restore(device, state);
    if (state->failed)
        return "a device's state is cut short";
    /* An interrupt or a notification may have been on its way. One too many does no harm. */
    if (device->interrupt_status)
        device->host.interrupt(device->host.context);
    device->host.wake(device->host.context);
    return NULL;
}
