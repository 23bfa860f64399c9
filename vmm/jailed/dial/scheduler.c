/* Events only wake a connection; it is freed in its own turn, so no event of a batch can point to
 * one that is gone. Turns are short and few, so that neither a fast stream nor a crowd keeps the
 * supervisor's orders waiting. Only connections that are being set up or ended have a deadline. */
#include "jailed/dial/scheduler.h"

#include <sys/epoll.h>

#include "jailed/dial/report.h"

enum {
    STEPS_PER_TURN = 8,
    TURNS_PER_RUN = 32,
    READ_SIZE_SHARED = 8 << 20,
    READ_SIZE_MIN = 16384,
};

TAILQ_HEAD(connections, connection);
static struct connections all = TAILQ_HEAD_INITIALIZER(all);
static struct connections runnable = TAILQ_HEAD_INITIALIZER(runnable);
static struct connections timed = TAILQ_HEAD_INITIALIZER(timed);
static size_t count;
static int poller;

bool scheduler_open(struct error *error)
{
    poller = epoll_create1(EPOLL_CLOEXEC);
    return poller >= 0 || fail_errno(error, "cannot make the gateway's poller");
}

int scheduler_poller(void)
{
    return poller;
}

void scheduler_add(struct connection *connection)
{
    connection->deadline = NEVER;
    TAILQ_INSERT_TAIL(&all, connection, among_all);
    count++;
    scheduler_wake(connection);
}

size_t scheduler_count(void)
{
    return count;
}

struct connection *scheduler_first(void)
{
    return TAILQ_FIRST(&all);
}

void scheduler_retire(struct connection *connection)
{
    connection->step = NULL;
    TAILQ_REMOVE(&all, connection, among_all);
    count--;
    scheduler_limit(connection, 0);
    scheduler_wake(connection);
}

size_t scheduler_read_size(void)
{
    size_t share = READ_SIZE_SHARED / (count + 1);
    return share < READ_SIZE_MIN ? READ_SIZE_MIN : share;
}

void scheduler_wake(struct connection *connection)
{
    if (!connection->is_runnable)
        TAILQ_INSERT_TAIL(&runnable, connection, among_runnable);
    connection->is_runnable = true;
}

void scheduler_wake_ticketed(uint64_t logged_before)
{
    for (struct connection *each = TAILQ_FIRST(&all); each; each = TAILQ_NEXT(each, among_all))
        if (each->ticket > logged_before && report_is_logged(each->ticket))
            scheduler_wake(each);
}

void scheduler_limit(struct connection *connection, int64_t limit)
{
    if (connection->deadline != NEVER)
        TAILQ_REMOVE(&timed, connection, among_timed);
    connection->deadline = deadline_after(limit);
    if (connection->deadline != NEVER)
        TAILQ_INSERT_TAIL(&timed, connection, among_timed);
}

bool scheduler_is_overdue(const struct connection *connection)
{
    return connection->deadline != NEVER && clock_now() >= connection->deadline;
}

static void give_turn(struct connection *connection)
{
    bool is_busy = true;
    for (int i = 0; i < STEPS_PER_TURN && is_busy && connection->step; i++)
        is_busy = connection->step(connection);
    TAILQ_REMOVE(&runnable, connection, among_runnable);
    connection->is_runnable = false;
    if (!connection->step) {
        free(connection);
        return;
    }
    side_rest(&connection->guest);
    side_rest(&connection->upstream);
    if (is_busy)
        scheduler_wake(connection);
}

int64_t scheduler_run(void)
{
    for (int i = 0; i < TURNS_PER_RUN && !TAILQ_EMPTY(&runnable); i++)
        give_turn(TAILQ_FIRST(&runnable));
    int64_t now = clock_now();
    int64_t next = NEVER;
    for (struct connection *each = TAILQ_FIRST(&timed); each;
         each = TAILQ_NEXT(each, among_timed)) {
        if (each->deadline <= now)
            scheduler_wake(each);
        next = each->deadline < next ? each->deadline : next;
    }
    return TAILQ_EMPTY(&runnable) ? next : now;
}
