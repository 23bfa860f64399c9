#include "jailed/monitor/virtio/queue.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/error.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "virtio 1.x is little-endian");

const char *queue_enable(struct queue *queue, uint32_t size_max, const struct guest_memory *memory)
{
    INVARIANT(size_max <= QUEUE_SIZE_MAX);
    uint64_t size = queue->size;
    if (size == 0 || size > size_max || !powerof2(size))
        return "a queue's size is not a power of two within the maximum";
    if (queue->descriptors_at.value % VRING_DESC_ALIGN_SIZE ||
        queue->available_at.value % VRING_AVAIL_ALIGN_SIZE ||
        queue->used_at.value % VRING_USED_ALIGN_SIZE)
        return "a ring is misaligned";
    queue->descriptors = guest_memory_at(memory, queue->descriptors_at,
                                         size * sizeof(struct vring_desc), GUEST_READ);
    queue->available =
        guest_memory_at(memory, queue->available_at,
                        sizeof(struct vring_avail) + size * sizeof(uint16_t), GUEST_READ);
    queue->used = guest_memory_at(memory, queue->used_at,
                                  sizeof(struct vring_used) + size * sizeof(struct vring_used_elem),
                                  GUEST_WRITE);
    if (!queue->descriptors || !queue->available || !queue->used)
        return "a ring lies outside guest memory";
    queue->memory = memory;
    queue->ready = true;
    return NULL;
}

static const char *add_buffer(const struct queue *queue, struct chain *chain,
                              const struct vring_desc *descriptor)
{
    bool writable = descriptor->flags & VRING_DESC_F_WRITE;
    if (descriptor->flags & VRING_DESC_F_INDIRECT)
        return "a descriptor is indirect, which was not offered";
    if (!writable && chain->writable.count > 0)
        return "a readable buffer follows a writable one";
    void *bytes = guest_memory_at(queue->memory, GUEST_ADDRESS(descriptor->addr), descriptor->len,
                                  writable ? GUEST_WRITE : GUEST_READ);
    if (!bytes)
        return "a buffer lies outside guest memory";
    if (chain->readable.size + chain->writable.size + descriptor->len > UINT32_MAX)
        return "a chain is longer than 4 GiB";

    struct span *span = writable ? &chain->writable : &chain->readable;
    span->parts[span->count++] = (struct iovec){bytes, descriptor->len};
    span->size += descriptor->len;
    if (!writable)
        chain->writable.parts++;
    return NULL;
}

static const char *walk(const struct queue *queue, struct chain *chain)
{
    chain->readable = chain->writable = (struct span){.parts = chain->storage};
    uint16_t index = chain->head;
    for (uint32_t hops = 0; hops < queue->size; hops++) {
        if (index >= queue->size)
            return "a descriptor's index is past the end of its table";
        struct vring_desc descriptor = queue->descriptors[index];
        const char *broken = add_buffer(queue, chain, &descriptor);
        if (broken || !(descriptor.flags & VRING_DESC_F_NEXT))
            return broken;
        index = descriptor.next;
    }
    return "a chain of descriptors loops";
}

const char *queue_pop(struct queue *queue, struct chain *chain, bool *popped)
{
    *popped = false;
    uint16_t waiting = queue->ready ? (uint16_t)(queue->available->idx - queue->next_available) : 0;
    if (waiting == 0)
        return NULL;
    if (waiting > queue->size)
        return "the available index ran ahead of its ring";
    atomic_thread_fence(memory_order_acquire);

    chain->head = queue->available->ring[queue->next_available % queue->size];
    const char *broken = walk(queue, chain);
    if (broken)
        return broken;
    if (queue->in_flight[chain->head])
        return "a chain was submitted again while in flight";
    queue->in_flight[chain->head] = true;
    queue->next_available++;
    *popped = true;
    return NULL;
}

/* The chain's spans have been used up, so it is walked again. A driver that has changed it since
 * spoils only its own checkpoints. */
static void note_written(const struct queue *queue, uint16_t head, uint32_t written)
{
    struct chain again;
    again.head = head;
    guest_memory_note_written(queue->memory, queue->used,
                              sizeof(struct vring_used) +
                                  queue->size * sizeof(struct vring_used_elem));
    if (written == 0 || walk(queue, &again))
        return;
    for (int i = 0; i < again.writable.count; i++)
        guest_memory_note_written(queue->memory, again.writable.parts[i].iov_base,
                                  again.writable.parts[i].iov_len);
}

void queue_push(struct queue *queue, const struct chain *chain, uint32_t written)
{
    INVARIANT(queue->in_flight[chain->head]);
    queue->in_flight[chain->head] = false;
    if (queue->memory->regions[0].written)
        note_written(queue, chain->head, written);
    queue->used->ring[queue->next_used % queue->size] =
        (struct vring_used_elem){chain->head, written};
    atomic_thread_fence(memory_order_release);
    queue->used->idx = ++queue->next_used;
    queue->unannounced = true;
}

bool queue_take_interrupt(struct queue *queue)
{
    if (!queue->unannounced)
        return false;
    queue->unannounced = false;
    /* The driver clears its flag and then reads our index; we do the reverse. Without a full fence
     * both could read the old value, and the interrupt would be lost. */
    atomic_thread_fence(memory_order_seq_cst);
    return !(queue->available->flags & VRING_AVAIL_F_NO_INTERRUPT);
}

static bool span_take(struct span *span, uint8_t *to, const uint8_t *from, size_t size)
{
    if (size > span->size)
        return false;
    span->size -= size;
    for (size_t done = 0; done < size;) {
        struct iovec *part = span->parts;
        size_t step = MIN(size - done, part->iov_len);
        if (to)
            memcpy(to + done, part->iov_base, step);
        if (from)
            memcpy(part->iov_base, from + done, step);
        *part = (struct iovec){(uint8_t *)part->iov_base + step, part->iov_len - step};
        if (part->iov_len == 0) {
            span->parts++;
            span->count--;
        }
        done += step;
    }
    return true;
}

bool span_read(struct span *span, void *bytes, size_t size)
{
    return span_take(span, bytes, NULL, size);
}

bool span_write(struct span *span, const void *bytes, size_t size)
{
    return span_take(span, NULL, bytes, size);
}

bool span_skip(struct span *span, size_t size)
{
    return span_take(span, NULL, NULL, size);
}

void span_truncate(struct span *span, size_t size)
{
    while (span->size > size) {
        struct iovec *last = &span->parts[span->count - 1];
        size_t step = MIN(span->size - size, last->iov_len);
        last->iov_len -= step;
        span->size -= step;
        if (last->iov_len == 0)
            span->count--;
    }
}
