/* One byte stream of a job: a sender reads a descriptor into frames, and the receiver at the other
 * end of the channel writes them to a descriptor. A sender may be at most STREAM_WINDOW bytes
 * ahead of what the receiver has written, so neither end holds more than that. */
#pragma once

#include "lib/protocol/channel.h"
#include "lib/protocol/endpoint.h"

struct stream_address {
    struct channel *channel;
    uint32_t job;
    enum stream stream;
};

struct sender {
    struct stream_address address;
    struct endpoint from; /* closed at the end of the stream */
    size_t credit;
    uint64_t left; /* how much more to send, once the stream is finishing */
    bool finishing;
    bool discarding; /* the stream has ended, but writers that outlive it are still served */
    uint64_t total;
    const struct string_list *withheld; /* values that must not be sent; or NULL */
    struct buffer waiting;              /* what may be the start of one */
    bool was_stopped;                   /* by one; the stream then never ends */
};

struct receiver {
    struct stream_address address;
    struct endpoint to; /* closed once the stream has ended and all is written */
    struct buffer pending;
    size_t uncredited; /* received, and not yet credited back */
    bool ended;
    int failure; /* the errno of a write that failed; the rest is dropped */
    uint64_t total;
};

struct sender sender_open(struct stream_address address, struct endpoint from);
void sender_watch(struct sender *sender, struct turn *turn);
void sender_advance(struct sender *sender, const struct turn *turn);
/* Takes MESSAGE_CREDIT and MESSAGE_REFUSE. */
void sender_handle(struct sender *sender, struct frame *frame);
/* Ends the stream after what has been written so far, even if a writer is left. */
void sender_finish(struct sender *sender);
bool sender_done(const struct sender *sender);
void sender_close(struct sender *sender);

struct receiver receiver_open(struct stream_address address, struct endpoint to);
void receiver_watch(struct receiver *receiver, struct turn *turn);
void receiver_advance(struct receiver *receiver);
/* Takes MESSAGE_DATA and MESSAGE_END. Data beyond the first `keep` bytes is counted and dropped. */
void receiver_handle(struct receiver *receiver, const struct frame *frame, uint64_t keep);
void receiver_close(struct receiver *receiver);
