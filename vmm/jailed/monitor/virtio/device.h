/* What all virtio devices share. A device is a table of operations over guest memory and a
 * descriptor; it knows nothing of KVM, threads or its transport, and its caller serialises all
 * calls to it. */
#pragma once

#include <poll.h>
#include <stdatomic.h>

#include "jailed/monitor/virtio/bucket.h"
#include "jailed/monitor/virtio/queue.h"
#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/protocol/machine.h"
#include "lib/protocol/watched.h"

enum {
    DEVICE_QUEUES_MAX = 3,
    DEVICE_BUDGET = 128, /* chains that one call of `serve` may take */
};

struct virtio_device;

struct virtio_operations {
    uint32_t id;
    uint32_t queue_count;
    uint32_t queue_size_max;
    size_t size; /* of the device's own structure, which starts with a struct virtio_device */
    bool (*open)(struct virtio_device *, const struct device_description *, struct error *);
    /* Does what can be done now without blocking, and sets `awaited`. */
    void (*serve)(struct virtio_device *);
    /* Finishes or forgets what is in flight. Afterwards the device leaves guest memory alone. */
    void (*reset)(struct virtio_device *);
    void (*close)(struct virtio_device *);
    /* A write to its configuration, which may come in any state. */
    void (*configure)(struct virtio_device *, uint32_t offset, uint32_t value);
    /* For snapshots: finishes what is in flight; then the state that is the device's own. */
    void (*settle)(struct virtio_device *);
    void (*save)(const struct virtio_device *, struct buffer *);
    void (*restore)(struct virtio_device *, struct cursor *);
};

/* How a device reaches the rest of the machine. */
struct virtio_host {
    const struct guest_memory *memory;
    void *context;
    void (*interrupt)(void *context);
    void (*wake)(void *context); /* have virtio_serve called soon */
    void (*stop)(void *context, enum monitor_event event, const char *reason);
};

/* For a disk: the reads that it must ask about, and hold until their ranges are disarmed. */
struct virtio_watch {
    struct watched_table table;
    void (*ask)(void *context, uint64_t start, uint64_t end);
};

/* The machine's rate limits. All zeros is none. */
struct virtio_pace {
    struct bucket *buckets[RATE_COUNT];
    int64_t (*now)(void);
};

struct virtio_device {
    const struct virtio_operations *operations;
    struct virtio_host host;
    struct virtio_watch watch;
    uint8_t *written_blocks; /* for a disk: see MONITOR_FD_WRITTEN; or NULL */
    struct virtio_pace pace;
    int backend;
    uint64_t features;
    const void *config;
    size_t config_size;

    uint32_t status;
    uint64_t driver_features;
    uint32_t features_page, driver_features_page, selected_queue;
    _Atomic uint32_t interrupt_status;
    struct queue queues[DEVICE_QUEUES_MAX];

    bool stopped;
    bool is_cut_off; /* it is being saved with data on its way to or from its backend */
    int budget;
    struct pollfd awaited; /* what, beside a notification, should lead to virtio_serve */
    int64_t serve_at;      /* and when; NEVER unless a rate limit holds something back */
};

extern const struct virtio_operations virtio_balloon, virtio_block, virtio_console, virtio_fs,
    virtio_net, virtio_rng, virtio_vsock;

/* Takes ownership of `backend`. NULL on failure. */
struct virtio_device *virtio_create(const struct device_description *description, int backend,
                                    struct virtio_host host, struct error *error);
/* Continues a read-only disk with a second file, which it takes. Leaves the cause in errno. */
bool virtio_block_annex(struct virtio_device *device, int file);
void virtio_destroy(struct virtio_device *device);
void virtio_serve(struct virtio_device *device);
/* Interrupts the driver, if it is owed that for chains that were returned. */
void virtio_announce(struct virtio_device *device);
void virtio_reset(struct virtio_device *device);

/* For devices. False if there is no chain, the budget is spent, or the device has stopped. */
bool virtio_pop(struct virtio_device *device, unsigned queue, struct chain *chain);
/* Counts `amount` against a rate. Returns when it may be moved, for virtio_is_due. */
int64_t virtio_charge(struct virtio_device *device, enum rate rate, uint32_t amount);
/* If that moment has not come, the device is served again when it has. */
bool virtio_is_due(struct virtio_device *device, int64_t moment);
/* The driver broke a rule. The device serves nothing more, ever. */
void virtio_fault(struct virtio_device *device, const char *rule);
/* The host failed, with the cause in errno. Likewise. */
void virtio_fail(struct virtio_device *device, const char *doing);
