#include "control/connection.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/descriptor.h"

enum { READ_SIZE = 65536 };

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(CONTROL_FDS_MAX * sizeof(int))];
};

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
        size_t size = connection->unsent.count * sizeof(int);
        union rights rights = {.header = {CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS}};
        memcpy(rights.room + CMSG_LEN(0), connection->unsent.fds, size);
        struct msghdr message = {.msg_iov =
                                     &(struct iovec){buffer_bytes(outgoing), outgoing->length},
                                 .msg_iovlen = 1,
                                 .msg_control = &rights,
                                 .msg_controllen = size ? CMSG_SPACE(size) : 0};
        ssize_t done = sendmsg(connection->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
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

static void keep_descriptors(struct descriptor_set *set, const struct msghdr *message,
                             const union rights *rights)
{
    if (message->msg_controllen < CMSG_LEN(0) || rights->header.cmsg_type != SCM_RIGHTS)
        return;
    for (size_t at = CMSG_LEN(0); at + sizeof(int) <= rights->header.cmsg_len; at += sizeof(int)) {
        AUTO_CLOSE int fd = -1;
        memcpy(&fd, rights->room + at, sizeof fd);
        if (set->count < CONTROL_FDS_MAX)
            set->fds[set->count++] = descriptor_take(&fd);
    }
}

void connection_advance(struct connection *connection, const struct turn *turn)
{
    if (connection->closed)
        return;
    flush(connection);
    if (!turn_ready(turn, connection->fd, POLLIN))
        return;
    union rights rights = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){buffer_reserve(&connection->incoming, READ_SIZE), READ_SIZE},
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sizeof rights};
    ssize_t done = recvmsg(connection->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (done > 0) {
        connection->incoming.length += (size_t)done;
        keep_descriptors(&connection->received, &message, &rights);
        connection->lost_descriptors |= message.msg_flags & MSG_CTRUNC;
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
