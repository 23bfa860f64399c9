/* All the connections, and whose turn it is. */
#pragma once

#include "jailed/dial/connection.h"

bool scheduler_open(struct error *error);
/* The epoll descriptor that sides are opened with. */
int scheduler_poller(void);

/* Takes it, and frees it some time after it has ended. */
void scheduler_add(struct connection *connection);
/* Of those that have not ended. */
size_t scheduler_count(void);
/* The first of those, or NULL. The others follow by `among_all`. */
struct connection *scheduler_first(void);
/* Marks the end of one. */
void scheduler_retire(struct connection *connection);
/* How much to read at once: the more connections, the less each may hold. */
size_t scheduler_read_size(void);

void scheduler_wake(struct connection *connection);
/* Wakes those that wait for a ticket after this one. */
void scheduler_wake_ticketed(uint64_t logged_before);
/* Wakes it when `limit` has passed, and it is then overdue. 0 takes the limit away. */
void scheduler_limit(struct connection *connection, int64_t limit);
bool scheduler_is_overdue(const struct connection *connection);

/* Gives some connections a turn. Returns when it should be called again, if nothing happens. */
int64_t scheduler_run(void);
