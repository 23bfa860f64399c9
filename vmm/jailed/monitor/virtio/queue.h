/* A split virtqueue, from the device's side.
 *
 * This is the only code that touches the rings, and the only code with memory fences. It copies
 * each descriptor before it checks it, and hands devices a chain of plain host buffers. Indirect
 * descriptors are not offered, so a chain is never longer than its queue. */
#pragma once

#include <linux/virtio_ring.h>
#include <sys/uio.h>

#include "jailed/monitor/guest_memory.h"

enum { QUEUE_SIZE_MAX = 256 };

struct queue {
    /* Set by the driver, and frozen while the queue is ready. */
    uint32_t size;
    struct guest_address descriptors_at, available_at, used_at;

    bool ready;
    const struct guest_memory *memory;
    const volatile struct vring_desc *descriptors;
    const volatile struct vring_avail *available;
    volatile struct vring_used *used;
    uint16_t next_available;
    uint16_t next_used;
    bool unannounced; /* chains were returned since the last interrupt */
    bool in_flight[QUEUE_SIZE_MAX];
};

/* The buffers of one direction. Taking bytes shortens it from the front. */
struct span {
    struct iovec *parts;
    int count;
    size_t size;
};

/* Its spans point into it, so it must not be copied. */
struct chain {
    uint16_t head;
    struct span readable;
    struct span writable;
    struct iovec storage[QUEUE_SIZE_MAX];
};

/* These two return NULL, or the rule that the driver broke. */
const char *queue_enable(struct queue *queue, uint32_t size_max, const struct guest_memory *memory);
const char *queue_pop(struct queue *queue, struct chain *chain, bool *popped);

void queue_push(struct queue *queue, const struct chain *chain, uint32_t written);
/* Whether the driver is owed an interrupt, which then counts as sent. */
bool queue_take_interrupt(struct queue *queue);

/* Each fails, and takes nothing, if the span is too short. */
bool span_read(struct span *span, void *bytes, size_t size);
bool span_write(struct span *span, const void *bytes, size_t size);
bool span_skip(struct span *span, size_t size);
/* Drops bytes from the end until at most `size` are left. */
void span_truncate(struct span *span, size_t size);
