/* The table of connections, and the queues that they wait in. */
#pragma once

#include "jailed/packets/relay.h"

enum queue {
    QUEUE_ALL,
    QUEUE_UNASKED, /* to be put to the dialling half */
    QUEUE_AWAKE,   /* to be settled */
    QUEUE_SENDERS, /* for room on the wire */
    QUEUE_COUNT,
};

struct connection {
    uint64_t id; /* 0 until the dialling half is asked */
    bool is_answered;
    bool must_reset;
    bool watches_room;
    unsigned lingered; /* ticks */
    struct opening opening;
    struct relay relay;

    struct connection *next_in_bucket;
    struct {
        struct connection *previous, *next;
    } places[QUEUE_COUNT];
};

/* NULL if there are GATEWAY_CONNECTIONS_MAX already. */
struct connection *table_add(struct ends ends);
/* Frees it, but nothing that it holds. */
void table_remove(struct connection *connection);
/* One whose TCP is over, and which only has bytes left to pass on, no longer holds its ends. */
struct connection *table_find(struct ends ends);
struct connection *table_find_id(uint64_t id);

/* Each does nothing if it is so already. */
void queue_join(enum queue queue, struct connection *connection);
void queue_leave(enum queue queue, struct connection *connection);
/* NULL if it is empty, or after the last. */
struct connection *queue_first(enum queue queue);
struct connection *queue_next(enum queue queue, const struct connection *connection);
