/* What the parts of HTTP/2 share. There is a session of nghttp2's with the guest, and one with the
 * server. No frame passes from one to the other: each request is judged as in HTTP/1, and made anew
 * on a stream of its own.
 *
 *   http2.c           the connection's step: bytes in and out, and how it ends
 *   http2_session.c   one session, and the heads that it reads and writes
 *   http2_streams.c   a request and its response
 */
#pragma once

#include <nghttp2/nghttp2.h>

#include "jailed/dial/censor.h"
#include "jailed/dial/connection.h"
#include "jailed/dial/request.h"

enum {
    HTTP2_STREAMS_MAX = 100,
    HTTP2_WINDOW_FIRST = 128 * 1024,
    HTTP2_WINDOW_MAX = 4 * 1024 * 1024,
};

struct http2_end {
    struct http2 *owner;
    struct side *side;
    nghttp2_session *session; /* the upstream's is NULL once there is none */
    bool has_greeted;
    struct refusal fault; /* why the session was ended, if `has_fault` */
    bool has_fault;
    struct http_head head; /* that is arriving */
    size_t head_size;
    unsigned continuations;
    const char *head_problem;
};

/* One direction of a stream's body. */
struct http2_flow {
    struct buffer held;
    bool has_begun, has_ended;
};

struct http2_stream {
    int32_t guest_id, upstream_id; /* 0 where there is none, yet or any more */
    uint64_t ticket;               /* while the request waits for that; else 0 */
    struct request request;
    bool answers_head, has_response;
    struct http2_flow up, down;
    struct censor censor;
    struct buffer censored; /* comes before `down` */
    bool is_censored_whole;
    struct http_head trailers;
    size_t heads_size, room;
    TAILQ_ENTRY(http2_stream) among_all;
};

struct http2 {
    struct connection *connection;
    struct http2_end guest, upstream;
    TAILQ_HEAD(, http2_stream) streams;
    size_t stream_count;
    int64_t cancelled_until; /* each stream that the guest cancels puts this off */
    bool has_said_goodbye;
};

void http2_session_open(struct http2_end *end, struct http2 *owner, struct side *side);
void http2_session_close(struct http2_end *end);
/* Ends the session, with this as the last word. */
PRINTF_LIKE(3)
void http2_session_fail(struct http2_end *end, enum denial denial, const char *format, ...);
/* Submits a request, a response or trailers, as `head` is. A body, if there is to be one, comes
 * from http2_stream_read. Returns a request's id, or one of nghttp2's errors. */
int32_t http2_session_submit(struct http2_end *end, int32_t id, const struct http_head *head,
                             bool has_body);
/* Lets the guest's open streams finish, and takes no more. */
void http2_say_goodbye(struct http2 *http2);

/* For the sessions. A head has arrived in `end`, which keeps it; or a piece of a body; or the end
 * of that; or the stream is over. */
void http2_stream_take_head(struct http2_end *end, int32_t id, bool is_first, bool is_last);
void http2_stream_take_data(struct http2_end *end, int32_t id, const uint8_t *bytes, size_t size);
void http2_stream_take_end(struct http2_end *end, int32_t id);
void http2_stream_take_close(struct http2_end *end, int32_t id, uint32_t code);
ssize_t http2_stream_read(struct http2_end *end, int32_t id, uint8_t *bytes, size_t size,
                          uint32_t *flags);

/* Sends the requests that are logged, widens windows, and frees the streams that are over. */
void http2_streams_advance(struct http2 *http2);
/* Each stream that lacks its response is told that the connection is now `denied_for` something. */
void http2_streams_orphan(struct http2 *http2);
void http2_streams_free(struct http2 *http2);
