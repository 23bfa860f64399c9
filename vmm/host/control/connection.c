#include "host/control/connection.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/descriptor.h"
#include "lib/base/passing.h"
#include "lib/formats/json.h"

enum { READ_SIZE = 65536 };

struct connection connection_open(int fd)
{
    return (struct connection){.fd = fd};
}

void descriptor_set_close(struct descriptor_set *set)
{
    while (set->count > 0)
        descriptor_close(&set->fds[--set->count]);
}

void connection_close(struct connection *connection)
{
    descriptor_close(&connection->fd);
    descriptor_set_close(&connection->received);
    descriptor_set_close(&connection->unsent);
    buffer_free(&connection->incoming);
    buffer_free(&connection->outgoing);
    *connection = NO_CONNECTION;
}

static void flush(struct connection *connection)
{
    struct buffer *outgoing = &connection->outgoing;
    while (outgoing->length > 0) {
        ssize_t done = passing_send(connection->fd, buffer_bytes(outgoing), outgoing->length,
                                    connection->unsent.fds, connection->unsent.count);
        if (done < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        /* What cannot be sent ends the connection; reading still yields the peer's last words. */
        if (done < 0)
            shutdown(connection->fd, SHUT_RDWR);
        buffer_consume(outgoing, done < 0 ? outgoing->length : (size_t)done);
        descriptor_set_close(&connection->unsent);
    }
}

void connection_send(struct connection *connection, json_t *message)
{
    json_auto_t *owned = message;
    AUTO_FREE char *line = json_line(owned);
    buffer_add_text(&connection->outgoing, line);
    buffer_add_text(&connection->outgoing, "\n");
    flush(connection);
}

void connection_watch(const struct connection *connection, struct turn *turn)
{
    if (!connection->closed)
        turn_watch(turn, connection->fd, connection->outgoing.length ? POLLIN | POLLOUT : POLLIN);
}

void connection_advance(struct connection *connection, const struct turn *turn)
{
    if (connection->closed)
        return;
    flush(connection);
    if (!turn_ready(turn, connection->fd, POLLIN))
        return;
    struct descriptor_set *set = &connection->received;
    int flags = MSG_DONTWAIT;
    ssize_t done =
        passing_receive(connection->fd, buffer_reserve(&connection->incoming, READ_SIZE), READ_SIZE,
                        set->fds + set->count, CONTROL_FDS_MAX - set->count, &flags);
    while (set->count < CONTROL_FDS_MAX && set->fds[set->count] >= 0)
        set->count++;
    if (done > 0) {
        connection->incoming.length += (size_t)done;
        connection->lost_descriptors |= flags & MSG_CTRUNC;
    }
    connection->closed = done == 0 || (done < 0 && errno != EAGAIN && errno != EINTR) ||
                         connection->incoming.length > CONTROL_LINE_MAX;
}

json_t *connection_receive(struct connection *connection)
{
    struct buffer *incoming = &connection->incoming;
    const char *line = (const char *)buffer_bytes(incoming);
    const char *end =
        memchr(line + connection->searched, '\n', incoming->length - connection->searched);
    connection->searched = end ? 0 : incoming->length;
    if (!end)
        return NULL;
    json_auto_t *message = json_loadb(line, (size_t)(end - line), JSON_REJECT_DUPLICATES, NULL);
    buffer_consume(incoming, (size_t)(end - line) + 1);
    return json_is_object(message) ? json_incref(message) : json_null();
}

json_t *connection_await(struct connection *connection)
{
    json_t *message;
    while (!(message = connection_receive(connection)) && !connection->closed) {
        TURN(turn);
        connection_watch(connection, &turn);
        turn_wait(&turn);
        connection_advance(connection, &turn);
    }
    return message;
}
