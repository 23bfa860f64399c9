/* Frames over one non-blocking byte stream. Any number of jobs share a channel; stream.h keeps one
 * job's slow reader from holding up the others. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/base/loop.h"
#include "lib/protocol/wire.h"

struct frame {
    uint32_t job;
    enum message message;
    enum stream stream;
    struct cursor body; /* valid until the channel next advances */
};

struct channel {
    int fd;
    size_t frame_max;
    struct buffer incoming;
    struct buffer outgoing;
    bool holding; /* only `allowance` more bytes may be written */
    size_t allowance;
    bool closed;           /* nothing more will arrive, though whole frames may still be waiting */
    const char *violation; /* how the peer broke the protocol, if it did */
};

/* Takes ownership of `fd`. A frame longer than `frame_max` is a violation. */
struct channel channel_open(int fd, size_t frame_max);
void channel_close(struct channel *channel);

void channel_send(struct channel *channel, const struct frame *frame);
/* `body` may be NULL. */
void channel_send_message(struct channel *channel, uint32_t job, enum message message,
                          const struct buffer *body);
void channel_send_number(struct channel *channel, uint32_t job, enum message message,
                         enum stream stream, uint32_t number);
/* Has the agent kill a job, and drop the output that it still holds. */
void channel_abandon_job(struct channel *channel, uint32_t job);
/* Whether more stream data may be queued. */
bool channel_has_room(const struct channel *channel);

/* What is queued from now on waits until `holding` is cleared. */
void channel_hold(struct channel *channel);
/* Writes what is queued and can go now. */
void channel_flush(struct channel *channel);
void channel_watch(struct channel *channel, struct turn *turn);
void channel_advance(struct channel *channel, const struct turn *turn);
/* Takes the next whole frame. Take them all before the next turn. */
bool channel_receive(struct channel *channel, struct frame *frame);
/* Stops believing the peer. */
void channel_reject(struct channel *channel, const char *violation);
