/* A session of the test's own reads what the server got. */
#include <nghttp2/nghttp2.h>

#include "judge.h"

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                    void *context)
{
    const struct expectation *expected = context;
    AUTO_FREE char *text = heap_string((const char *)value);
    MILESTONE("a stream passes");
    PROPERTY(frame->headers.cat == NGHTTP2_HCAT_REQUEST, "a request has no trailers");
    if (strcmp((const char *)name, ":method") == 0)
        judge_method(text, *expected);
    else if (strcmp((const char *)name, ":path") == 0)
        judge_target(text, *expected);
    else
        judge_field(strcmp((const char *)name, ":authority") ? (const char *)name : "Host", text,
                    *expected);
    return 0;
}

void judge_streams(struct cursor bytes, struct expectation expected)
{
    nghttp2_session_callbacks *callbacks;
    nghttp2_session *session;
    INVARIANT(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    INVARIANT(nghttp2_session_server_new(&session, callbacks, &expected) == 0);
    /* Else the answer to them would be an error. */
    nghttp2_submit_settings(session, 0, NULL, 0);
    nghttp2_session_mem_send(session, &(const uint8_t *){0});
    nghttp2_session_mem_recv(session, bytes.bytes, bytes.left);
    nghttp2_session_del(session);
    nghttp2_session_callbacks_del(callbacks);
}
