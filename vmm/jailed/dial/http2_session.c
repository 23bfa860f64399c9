/* nghttp2 holds a peer to the rules for frames, for fields and for a body's length. The caps on a
 * head are kept here, as they are for HTTP/1. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "jailed/dial/admission.h"
#include "jailed/dial/http2_state.h"
#include "jailed/dial/http_fields.h"
#include "jailed/dial/http_head.h"
#include "jailed/dial/response.h"

enum { CONTINUATIONS_MAX = 32 };

static bool is_guests(const struct http2_end *end)
{
    return end == &end->owner->guest;
}

void http2_session_fail(struct http2_end *end, enum denial denial, const char *format, ...)
{
    if (end->has_fault)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(end->fault.why.message, sizeof end->fault.why.message, format, arguments);
    va_end(arguments);
    end->fault.denial = denial;
    end->has_fault = true;
    nghttp2_session_terminate_session(end->session, denial == DENIED_TOO_MANY
                                                        ? NGHTTP2_ENHANCE_YOUR_CALM
                                                        : NGHTTP2_PROTOCOL_ERROR);
}

static int stop_if_failed(const struct http2_end *end)
{
    return end->has_fault ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int begin_frame(nghttp2_session *session, const nghttp2_frame_hd *header, void *owner)
{
    struct http2_end *end = owner;
    end->continuations = header->type == NGHTTP2_CONTINUATION ? end->continuations + 1 : 0;
    if (end->continuations > CONTINUATIONS_MAX)
        http2_session_fail(end, DENIED_TOO_MANY,
                           "a head goes on for more than %d frames; send a shorter one",
                           CONTINUATIONS_MAX);
    return stop_if_failed(end);
}

static int begin_head(nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    struct http2_end *end = owner;
    http_head_free(&end->head);
    end->head.minor_version = 1;
    end->head_size = 0;
    end->head_problem = NULL;
    return 0;
}

static bool has_any(const char *text, int (*is_of_kind)(int))
{
    while (*text && (*text == '\t' || !is_of_kind((unsigned char)*text)))
        text++;
    return *text;
}

/* The authority is the Host of HTTP/1. A client may give both, if they are the same. */
static const char *add_field(struct http_head *head, const char *name, const char *value)
{
    bool is_path = strcmp(name, ":path") == 0, is_method = strcmp(name, ":method") == 0;
    if (has_any(value, iscntrl) || (is_path && strpbrk(value, " \t")) ||
        (is_method && value[http_token_length(value)]))
        return "its head has a character that does not belong there";
    if (is_path || is_method)
        *(is_path ? &head->target : &head->method) = heap_string(value);
    else if (strcmp(name, ":status") == 0)
        head->status = (unsigned)strtoul(value, NULL, 10);
    else if (strcmp(name, ":authority") == 0)
        http_head_add(head, "host", value);
    else if (head->field_count == HTTP_FIELDS_MAX)
        return "it has more than 256 headers";
    else if (*name != ':' && !(strcmp(name, "host") == 0 &&
                               strcmp(http_head_find(head, name, NULL) ?: "\n", value) == 0))
        http_head_add(head, name, value);
    return NULL;
}

static int take_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                      size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                      void *owner)
{
    struct http2_end *end = owner;
    end->head_size += name_size + value_size + strlen(": \r\n");
    if (end->head_size > HTTP_HEAD_MAX)
        end->head_problem = "its head is longer than 64K";
    if (!end->head_problem)
        end->head_problem = add_field(&end->head, (const char *)name, (const char *)value);
    return 0;
}

static int take_frame(nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    struct http2_end *end = owner;
    uint8_t type = frame->hd.type;
    bool is_last = (type == NGHTTP2_HEADERS || type == NGHTTP2_DATA) &&
                   frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    end->has_greeted |= type == NGHTTP2_SETTINGS;
    if (type == NGHTTP2_GOAWAY && !is_guests(end))
        http2_say_goodbye(end->owner);
    if (type == NGHTTP2_HEADERS) {
        end->head_problem = end->head_problem ?: http_head_settle(&end->head);
        http2_stream_take_head(end, frame->hd.stream_id, frame->headers.cat == NGHTTP2_HCAT_REQUEST,
                               is_last);
        http_head_free(&end->head);
    }
    if (is_last)
        http2_stream_take_end(end, frame->hd.stream_id);
    return stop_if_failed(end);
}

static int take_bad_frame(nghttp2_session *session, const nghttp2_frame *frame, int cause,
                          void *owner)
{
    struct http2_end *end = owner;
    if (is_guests(end) && (cause == NGHTTP2_ERR_HTTP_HEADER || cause == NGHTTP2_ERR_HTTP_MESSAGING))
        admission_refuse_malformed(end->owner->connection, nghttp2_strerror(cause));
    return 0;
}

/* That is how nghttp2 tells of a connection error. */
static int note_goodbye(nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR)
        http2_session_fail(owner, DENIED_PROTOCOL, "it broke the protocol's rules (%s)",
                           nghttp2_http2_strerror(frame->goaway.error_code));
    return 0;
}

static int take_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                     size_t size, void *owner)
{
    http2_stream_take_data(owner, id, bytes, size);
    return 0;
}

static int take_close(nghttp2_session *session, int32_t id, uint32_t code, void *owner)
{
    http2_stream_take_close(owner, id, code);
    return 0;
}

static ssize_t read_body(nghttp2_session *session, int32_t id, uint8_t *bytes, size_t size,
                         uint32_t *flags, nghttp2_data_source *source, void *owner)
{
    return http2_stream_read(owner, id, bytes, size, flags);
}

void http2_session_open(struct http2_end *end, struct http2 *owner, struct side *side)
{
    static nghttp2_session_callbacks *callbacks;
    static nghttp2_option *options;
    if (!callbacks) {
        INVARIANT(nghttp2_session_callbacks_new(&callbacks) == 0 &&
                  nghttp2_option_new(&options) == 0);
        nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, begin_frame);
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, begin_head);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, take_field);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, take_frame);
        nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, take_bad_frame);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, note_goodbye);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_data);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, take_close);
        nghttp2_option_set_no_auto_window_update(options, true);
        /* A head grows by its secrets. */
        nghttp2_option_set_max_send_header_block_length(options, (size_t)4 * HTTP_HEAD_MAX);
    }
    *end = (struct http2_end){.owner = owner, .side = side};
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, HTTP2_WINDOW_FIRST},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_HEAD_MAX},
        is_guests(end)
            ? (nghttp2_settings_entry){NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HTTP2_STREAMS_MAX}
            : (nghttp2_settings_entry){NGHTTP2_SETTINGS_ENABLE_PUSH, false},
    };
    INVARIANT((is_guests(end) ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
                  &end->session, callbacks, end, options) == 0 &&
              nghttp2_submit_settings(end->session, 0, settings, COUNT_OF(settings)) == 0);
}

void http2_session_close(struct http2_end *end)
{
    nghttp2_session_del(end->session);
    end->session = NULL;
    http_head_free(&end->head);
}

static nghttp2_nv field_of(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

int32_t http2_session_submit(struct http2_end *end, int32_t id, const struct http_head *head,
                             bool has_body)
{
    enum { OWN_FIELDS_MAX = 5 };
    AUTO_FREE nghttp2_nv *fields =
        heap_zeroed((head->field_count + OWN_FIELDS_MAX) * sizeof *fields);
    size_t count = 0;
    char status[12], length[24];
    snprintf(status, sizeof status, "%u", head->status);
    snprintf(length, sizeof length, "%" PRIu64, head->length);
    if (head->method) {
        fields[count++] = field_of(":method", head->method);
        fields[count++] = field_of(":scheme", end->side->tls ? "https" : "http");
        fields[count++] = field_of(":authority", http_head_find(head, "host", NULL));
        fields[count++] = field_of(":path", head->target);
    } else if (head->status) {
        fields[count++] = field_of(":status", status);
    }
    for (const struct http_field *field = head->fields; field < head->fields + head->field_count;
         field++)
        if (!head->method || !http_field_is(field, "host"))
            fields[count++] = field_of(field->name, field->value);
    if (head->framing == FRAMING_LENGTH)
        fields[count++] = field_of("content-length", length);

    const nghttp2_data_provider provider = {.read_callback = read_body};
    const nghttp2_data_provider *body = has_body ? &provider : NULL;
    if (head->method)
        return nghttp2_submit_request(end->session, NULL, fields, count, body, NULL);
    if (!head->status)
        return nghttp2_submit_trailer(end->session, id, fields, count);
    return response_is_interim(head)
               ? nghttp2_submit_headers(end->session, 0, id, NULL, fields, count, NULL)
               : nghttp2_submit_response(end->session, id, fields, count, body);
}
