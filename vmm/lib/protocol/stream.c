#include "lib/protocol/stream.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/protocol/withholding.h"

static void notify(const struct stream_address *address, enum message message)
{
    channel_send(
        address->channel,
        &(struct frame){.job = address->job, .message = message, .stream = address->stream});
}

struct sender sender_open(struct stream_address address, struct endpoint from)
{
    return (struct sender){
        .address = address, .from = from, .credit = STREAM_WINDOW, .left = UINT64_MAX};
}

bool sender_done(const struct sender *sender)
{
    return sender->from.fd < 0 || sender->discarding;
}

static bool may_send(const struct sender *sender)
{
    return !sender_done(sender) && sender->credit > sender->waiting.length &&
           channel_has_room(sender->address.channel);
}

void sender_watch(struct sender *sender, struct turn *turn)
{
    if (may_send(sender) && sender->finishing)
        turn_wake_at(turn, 0);
    else if (may_send(sender) || sender->discarding)
        turn_watch(turn, sender->from.fd, POLLIN);
}

static void send_data(struct sender *sender, const uint8_t *bytes, size_t size)
{
    const struct stream_address *address = &sender->address;
    if (size == 0)
        return;
    channel_send(address->channel, &(struct frame){address->job, MESSAGE_DATA, address->stream,
                                                   cursor_over(bytes, size)});
    sender->credit -= size;
    sender->total += size;
    sender->left -= MIN(sender->left, size);
}

/* Reads into `block` after what was waiting, and sends as much of the two as may go. */
static ssize_t pass_on(struct sender *sender, uint8_t block[FRAME_DATA_MAX])
{
    struct buffer *waiting = &sender->waiting;
    ssize_t size = endpoint_read(&sender->from, block + waiting->length,
                                 MIN(FRAME_DATA_MAX, sender->credit) - waiting->length);
    if (size <= 0)
        return size;
    size_t whole = waiting->length + (size_t)size;
    memcpy(block, buffer_bytes(waiting), waiting->length);
    sender->was_stopped = withheld_is_in(sender->withheld, block, whole);
    size_t kept = withheld_start_at_end(sender->withheld, block, whole);
    waiting->length = 0;
    if (sender->was_stopped) {
        sender_close(sender);
        return size;
    }
    if (kept > 0)
        buffer_add(waiting, block + whole - kept, kept);
    send_data(sender, block, whole - kept);
    return size;
}

void sender_advance(struct sender *sender, const struct turn *turn)
{
    static uint8_t block[FRAME_DATA_MAX];
    bool ready = turn_ready(turn, sender->from.fd, POLLIN);
    if (sender->discarding) {
        ssize_t size = ready ? endpoint_read(&sender->from, block, sizeof block) : 1;
        if (size == 0 || (size < 0 && errno != EAGAIN))
            sender_close(sender);
        return;
    }
    if (!may_send(sender) || !(ready || sender->finishing))
        return;
    ssize_t size = pass_on(sender, block);
    bool empty = size < 0 && (errno == EAGAIN || errno == EINTR);
    if (size <= 0 && !empty) {
        send_data(sender, buffer_bytes(&sender->waiting), sender->waiting.length);
        notify(&sender->address, MESSAGE_END);
        sender_close(sender);
    } else if (sender->finishing && (empty || sender->left == 0)) {
        notify(&sender->address, MESSAGE_END);
        sender->discarding = true;
    }
}

void sender_handle(struct sender *sender, struct frame *frame)
{
    if (frame->message == MESSAGE_REFUSE) {
        sender_close(sender);
        return;
    }
    uint32_t credit = cursor_u32(&frame->body);
    if (!cursor_finished(&frame->body) || credit > STREAM_WINDOW - sender->credit)
        channel_reject(sender->address.channel, "it gave credit for bytes that it was never sent");
    else
        sender->credit += credit;
}

void sender_finish(struct sender *sender)
{
    /* A terminal counts only what its line discipline holds, and buffers up to 64 KiB more. */
    enum { UNCOUNTED_MAX = 128 * 1024 };
    int waiting = 0;
    if (sender_done(sender) || sender->finishing)
        return;
    ioctl(sender->from.fd, FIONREAD, &waiting);
    sender->left = (uint64_t)waiting + UNCOUNTED_MAX;
    sender->finishing = true;
}

void sender_close(struct sender *sender)
{
    descriptor_close(&sender->from.fd);
    buffer_free(&sender->waiting);
}

struct receiver receiver_open(struct stream_address address, struct endpoint to)
{
    return (struct receiver){.address = address, .to = to};
}

void receiver_watch(struct receiver *receiver, struct turn *turn)
{
    if (receiver->pending.length > 0)
        turn_watch(turn, receiver->to.fd, POLLOUT);
}

void receiver_advance(struct receiver *receiver)
{
    struct buffer *pending = &receiver->pending;
    while (pending->length > 0) {
        ssize_t done = endpoint_write(&receiver->to, buffer_bytes(pending), pending->length);
        if (done >= 0) {
            buffer_consume(pending, (size_t)done);
        } else if (errno == EAGAIN || errno == EINTR) {
            break;
        } else {
            receiver->failure = errno;
            notify(&receiver->address, MESSAGE_REFUSE);
            receiver_close(receiver);
        }
    }
    size_t passed_on = receiver->uncredited - pending->length;
    if (receiver->ended && pending->length == 0) {
        receiver_close(receiver);
    } else if (passed_on >= STREAM_WINDOW / 4) {
        const struct stream_address *address = &receiver->address;
        channel_send_number(address->channel, address->job, MESSAGE_CREDIT, address->stream,
                            (uint32_t)passed_on);
        receiver->uncredited -= passed_on;
    }
}

void receiver_handle(struct receiver *receiver, const struct frame *frame, uint64_t keep)
{
    size_t size = frame->body.left;
    if (frame->message == MESSAGE_END) {
        receiver->ended = true;
    } else if (receiver->ended || size > STREAM_WINDOW - receiver->uncredited) {
        channel_reject(receiver->address.channel, "it sent more than it had credit for");
    } else {
        receiver->uncredited += size;
        receiver->total += size;
        if (receiver->to.fd >= 0)
            buffer_add(&receiver->pending, frame->body.bytes, MIN(size, keep));
    }
}

void receiver_close(struct receiver *receiver)
{
    descriptor_close(&receiver->to.fd);
    buffer_free(&receiver->pending);
}
