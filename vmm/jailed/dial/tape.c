#include "jailed/dial/tape.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "jailed/dial/http_head.h"
#include "lib/base/descriptor.h"

#define RECORDED_MAX (UINT64_C(16) << 30)

enum { PLAYED_AT_ONCE = 128 * 1024 };

static enum recording_mode mode;
static struct warc_index recording;
static uint64_t spool_end, recorded;
static size_t spool_users;

bool tapes_open(enum recording_mode chosen, struct error *error)
{
    mode = chosen;
    return mode != RECORDING_REPLAYED || warc_read_index(DIAL_FD_RECORDING, &recording, error);
}

enum recording_mode tapes_mode(void)
{
    return mode;
}

static void hash_text(struct tape *tape, const char *text)
{
    hasher_add(&tape->key, text, strlen(text) + 1);
}

void tape_begin(struct tape *tape, const struct destination *destination,
                const struct http_head *asked, struct request *request)
{
    static const char *const choosing[] = {"Accept", "Range", "Git-Protocol"};
    if (mode == RECORDING_NONE)
        return;
    bool is_secure = destination->protocol == PROTOCOL_TLS;
    AUTO_FREE char *host = heap_format(destination->port == (is_secure ? 443 : 80) ? "%s" : "%s:%u",
                                       destination->host, destination->port);
    AUTO_FREE char *line = heap_format("%s %s HTTP/1.1\r\nHost: %s\r\n\r\n", asked->method,
                                       request->head.target, host);
    *tape = (struct tape){
        .address = heap_format("http%s://%s%s", is_secure ? "s" : "", host, request->head.target),
        .key = hasher_start()};
    buffer_add_text(&tape->request_head, line);
    hash_text(tape, asked->method);
    hash_text(tape, tape->address);
    for (size_t i = 0; i < COUNT_OF(choosing); i++)
        hash_text(tape, http_head_find(asked, choosing[i], NULL) ?: "");
    if (strcmp(asked->method, "GET") == 0) {
        http_head_remove(&request->head, "If-None-Match");
        http_head_remove(&request->head, "If-Modified-Since");
    }
}

void tape_hear_request(struct tape *tape, const struct buffer *content)
{
    if (tape->address)
        hasher_add(&tape->key, buffer_bytes(content), content->length);
}

void tape_free(struct tape *tape)
{
    if (tape->body_count > 0 && --spool_users == 0)
        spool_end = 0;
    free(tape->address);
    free(tape->body);
    buffer_free(&tape->request_head);
    http_head_free(&tape->response);
    *tape = (struct tape){0};
}

void tape_keep_head(struct tape *tape, const struct http_head *head)
{
    if (mode != RECORDING_MADE)
        return;
    tape->response = (struct http_head){.status = head->status,
                                        .reason = heap_string(head->reason ?: ""),
                                        .minor_version = 1,
                                        .framing = head->framing,
                                        .length = head->length};
    for (size_t i = 0; i < head->field_count; i++)
        if (!http_field_is(&head->fields[i], "Set-Cookie"))
            http_head_add(&tape->response, head->fields[i].name, head->fields[i].value);
}

bool tape_keep_body(struct tape *tape, const struct buffer *content)
{
    if (mode != RECORDING_MADE || content->length == 0)
        return true;
    errno = EFBIG;
    if ((recorded += content->length) > RECORDED_MAX ||
        !write_all_at(DIAL_FD_SPOOL, buffer_bytes(content), content->length, spool_end))
        return false;
    struct stretch *last = tape->body_count ? &tape->body[tape->body_count - 1] : NULL;
    spool_users += !last;
    if (last && last->offset + last->size == spool_end)
        last->size += content->length;
    else
        *ARRAY_PUSH(tape->body, tape->body_count) = (struct stretch){spool_end, content->length};
    spool_end += content->length;
    return true;
}

bool tape_commit(struct tape *tape, bool has_body)
{
    if (mode != RECORDING_MADE)
        return true;
    AUTO_BUFFER struct buffer head = {0};
    if (has_body) {
        tape->response.framing = FRAMING_LENGTH;
        tape->response.length = 0;
    }
    for (size_t i = 0; i < tape->body_count; i++)
        tape->response.length += tape->body[i].size;
    http_head_put(&tape->response, &head);
    errno = EFBIG;
    return (recorded += head.length + 2 * tape->request_head.length) <= RECORDED_MAX &&
           warc_append(DIAL_FD_RECORDING, DIAL_FD_SPOOL,
                       &(struct warc_exchange){tape->address, hasher_finish(&tape->key),
                                               &tape->request_head, &head, tape->body,
                                               tape->body_count});
}

bool tape_find(struct tape *tape)
{
    struct digest key = hasher_finish(&tape->key);
    const struct stretch *message = warc_next_response(&recording, &key);
    if (message)
        tape->unplayed = *message;
    return tape->is_found = message;
}

bool tape_play(struct tape *tape, struct buffer *bytes)
{
    size_t size = MIN(tape->unplayed.size, PLAYED_AT_ONCE);
    if (size == 0 ||
        !read_exact_at(DIAL_FD_RECORDING, buffer_reserve(bytes, size), size, tape->unplayed.offset))
        return false;
    bytes->length += size;
    tape->unplayed = (struct stretch){tape->unplayed.offset + size, tape->unplayed.size - size};
    return true;
}
