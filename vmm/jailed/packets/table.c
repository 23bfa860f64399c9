#include "jailed/packets/table.h"

#include "lib/protocol/gateway.h"

enum { BUCKETS = 1021 };

static struct connection *buckets[BUCKETS];
static size_t count;
static struct {
    struct connection *first, *last;
} queues[QUEUE_COUNT];

static struct connection **bucket_of(struct ends ends)
{
    return &buckets[(ends.address + ends.port + ends.guest_port) % BUCKETS];
}

struct connection *table_add(struct ends ends)
{
    if (count == GATEWAY_CONNECTIONS_MAX)
        return NULL;
    count++;
    struct connection *connection = heap_zeroed(sizeof *connection);
    connection->opening.ends = ends;
    connection->relay.stream = -1;
    connection->next_in_bucket = *bucket_of(ends);
    *bucket_of(ends) = connection;
    queue_join(QUEUE_ALL, connection);
    return connection;
}

void table_remove(struct connection *connection)
{
    struct connection **link = bucket_of(connection->opening.ends);
    while (*link != connection)
        link = &(*link)->next_in_bucket;
    *link = connection->next_in_bucket;
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
        queue_leave(queue, connection);
    count--;
    free(connection);
}

struct connection *table_find(struct ends ends)
{
    for (struct connection *each = *bucket_of(ends); each; each = each->next_in_bucket) {
        struct ends its = each->opening.ends;
        bool is_over = each->relay.tcp.is_cut || (each->is_answered && !each->relay.tcp.pcb);
        if (its.address == ends.address && its.port == ends.port &&
            its.guest_port == ends.guest_port && !is_over)
            return each;
    }
    return NULL;
}

/* Nearly every notice is about one of the newest. */
struct connection *table_find_id(uint64_t id)
{
    struct connection *each = queues[QUEUE_ALL].last;
    while (each && each->id != id)
        each = each->places[QUEUE_ALL].previous;
    return id ? each : NULL;
}

static bool is_in(enum queue queue, const struct connection *connection)
{
    return connection->places[queue].previous || queues[queue].first == connection;
}

void queue_join(enum queue queue, struct connection *connection)
{
    if (is_in(queue, connection))
        return;
    struct connection *last = queues[queue].last;
    connection->places[queue].previous = last;
    *(last ? &last->places[queue].next : &queues[queue].first) = connection;
    queues[queue].last = connection;
}

void queue_leave(enum queue queue, struct connection *connection)
{
    if (!is_in(queue, connection))
        return;
    struct connection *previous = connection->places[queue].previous;
    struct connection *next = connection->places[queue].next;
    *(previous ? &previous->places[queue].next : &queues[queue].first) = next;
    *(next ? &next->places[queue].previous : &queues[queue].last) = previous;
    connection->places[queue].previous = connection->places[queue].next = NULL;
}

struct connection *queue_first(enum queue queue)
{
    return queues[queue].first;
}

struct connection *queue_next(enum queue queue, const struct connection *connection)
{
    return connection->places[queue].next;
}
