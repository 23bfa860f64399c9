#include "lib/protocol/channel.h"

#include <endian.h>
#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

enum {
    SMALL_WRITE = 2048,
    READ_SIZE = FRAME_DATA_MAX + sizeof(struct frame_header),
    /* Only a peer that provokes replies and never reads them gets here. */
    BACKLOG_MAX = 8 * FRAME_REQUEST_MAX,
};

struct channel channel_open(int fd, size_t frame_max)
{
    return (struct channel){
        .fd = fd, .frame_max = frame_max, .closed = !descriptor_set_nonblocking(fd)};
}

void channel_close(struct channel *channel)
{
    descriptor_close(&channel->fd);
    buffer_free(&channel->incoming);
    buffer_free(&channel->outgoing);
    channel->closed = true;
}

void channel_reject(struct channel *channel, const char *violation)
{
    if (!channel->violation)
        channel->violation = violation;
    channel->closed = true;
}

void channel_send(struct channel *channel, const struct frame *frame)
{
    if (channel->outgoing.length > BACKLOG_MAX)
        channel_reject(channel, "it does not read what it is sent");
    if (channel->closed)
        return;
    buffer_put_u32(&channel->outgoing, (uint32_t)frame->body.left);
    buffer_put_u32(&channel->outgoing, frame->job);
    buffer_put_u32(&channel->outgoing, frame->message | frame->stream << 8);
    buffer_add(&channel->outgoing, frame->body.bytes, frame->body.left);
}

void channel_send_message(struct channel *channel, uint32_t job, enum message message,
                          const struct buffer *body)
{
    struct frame frame = {.job = job, .message = message};
    if (body)
        frame.body = cursor_over(buffer_bytes(body), body->length);
    channel_send(channel, &frame);
}

void channel_send_number(struct channel *channel, uint32_t job, enum message message,
                         enum stream stream, uint32_t number)
{
    number = htole32(number);
    channel_send(channel,
                 &(struct frame){job, message, stream, cursor_over(&number, sizeof number)});
}

void channel_abandon_job(struct channel *channel, uint32_t job)
{
    channel_send_message(channel, job, MESSAGE_KILL, NULL);
    for (enum stream stream = STREAM_STDOUT; stream < STREAM_COUNT; stream++)
        channel_send(channel,
                     &(struct frame){.job = job, .message = MESSAGE_REFUSE, .stream = stream});
}

bool channel_has_room(const struct channel *channel)
{
    return !channel->closed && channel->outgoing.length < STREAM_WINDOW;
}

void channel_hold(struct channel *channel)
{
    channel->holding = true;
    channel->allowance = channel->outgoing.length;
}

static size_t writable(const struct channel *channel)
{
    return channel->holding ? channel->allowance : channel->outgoing.length;
}

void channel_flush(struct channel *channel)
{
    struct buffer *outgoing = &channel->outgoing;
    for (size_t size; (size = writable(channel)) > 0;) {
        ssize_t done = write(channel->fd, buffer_bytes(outgoing), size);
        /* A guest that is short of memory may have no room for a large packet. */
        if (done < 0 && errno == ENOMEM)
            done = write(channel->fd, buffer_bytes(outgoing), MIN(size, SMALL_WRITE));
        if (done < 0 && (errno == EAGAIN || errno == EINTR || errno == ENOMEM))
            return;
        /* If the peer has gone, reading says so, after whatever it sent last. */
        size = done < 0 ? size : (size_t)done;
        buffer_consume(outgoing, size);
        channel->allowance -= channel->holding ? size : 0;
    }
}

void channel_watch(struct channel *channel, struct turn *turn)
{
    if (channel->closed)
        return;
    channel_flush(channel);
    turn_watch(turn, channel->fd, writable(channel) ? POLLIN | POLLOUT : POLLIN);
}

void channel_advance(struct channel *channel, const struct turn *turn)
{
    if (channel->closed || !turn_ready(turn, channel->fd, POLLIN))
        return;
    ssize_t done = read(channel->fd, buffer_reserve(&channel->incoming, READ_SIZE), READ_SIZE);
    if (done > 0)
        channel->incoming.length += (size_t)done;
    else if (done == 0 || (errno != EAGAIN && errno != EINTR))
        channel->closed = true;
}

bool channel_receive(struct channel *channel, struct frame *frame)
{
    struct cursor cursor = cursor_over(buffer_bytes(&channel->incoming), channel->incoming.length);
    uint32_t length = cursor_u32(&cursor);
    uint32_t job = cursor_u32(&cursor);
    uint32_t kind = cursor_u32(&cursor);
    if (cursor.failed || channel->violation)
        return false;
    if (length > channel->frame_max || kind >> 8 >= STREAM_COUNT) {
        channel_reject(channel, "it sent a malformed frame");
        return false;
    }
    if (length > cursor.left)
        return false;
    *frame = (struct frame){job, kind & 0xff, kind >> 8, cursor_over(cursor.bytes, length)};
    buffer_consume(&channel->incoming, sizeof(struct frame_header) + length);
    return true;
}
