#include "jailed/dial/http_body.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { LINE_SIZE = 4096, SIZE_DIGITS_MAX = 16 };

struct http_body http_body_start(const struct http_head *head, enum http_framing framing)
{
    struct http_body body = {.framing = framing,
                             .expects = BODY_CONTENT,
                             .left = head->length,
                             .of_response = !head->method};
    if (framing == FRAMING_CHUNKS)
        body.expects = BODY_CHUNK_SIZE;
    else if (framing == FRAMING_CLOSE)
        body.left = UINT64_MAX;
    else if (framing == FRAMING_NONE || head->length == 0)
        body.expects = BODY_DONE;
    return body;
}

static enum http_result take_line(const struct http_body *body, struct buffer *bytes,
                                  char line[LINE_SIZE])
{
    const uint8_t *text = buffer_bytes(bytes);
    size_t length = 0;
    for (; length < bytes->length && (!iscntrl(text[length]) || text[length] == '\t'); length++)
        if (length == LINE_SIZE - 1)
            return READ_MALFORMED;
    size_t end = length + (length < bytes->length && text[length] == '\r');
    if (end == bytes->length)
        return READ_PARTIAL;
    if (text[end] != '\n' || (end == length && !body->of_response))
        return READ_MALFORMED;
    memcpy(line, text, length);
    line[length] = '\0';
    buffer_consume(bytes, end + 1);
    return READ_WHOLE;
}

static bool follow_line(struct http_body *body, const char *line)
{
    if (body->expects == BODY_CHUNK_END) {
        body->expects = BODY_CHUNK_SIZE;
        return !*line;
    }
    if (body->expects == BODY_CHUNK_SIZE) {
        size_t digits = strspn(line, "0123456789abcdefABCDEF");
        body->left = strtoull(line, NULL, 16);
        body->expects = body->left ? BODY_CONTENT : BODY_TRAILERS;
        char next = line[digits + strspn(line + digits, " \t")];
        return digits > 0 && digits - strspn(line, "0") <= SIZE_DIGITS_MAX &&
               (!next || next == ';');
    }
    if (!*line) {
        body->expects = BODY_DONE;
        return true;
    }
    size_t name_length = http_token_length(line);
    return name_length > 0 && line[name_length] == ':' && ++body->trailer_count <= HTTP_FIELDS_MAX;
}

static enum http_result take_content(struct http_body *body, struct buffer *bytes,
                                     struct buffer *content)
{
    size_t size = body->left < bytes->length ? body->left : bytes->length;
    buffer_move(bytes, content, size);
    body->left -= size;
    if (body->left > 0)
        return READ_PARTIAL;
    body->expects = body->framing == FRAMING_CHUNKS ? BODY_CHUNK_END : BODY_DONE;
    return READ_WHOLE;
}

enum http_result http_body_read(struct http_body *body, struct buffer *bytes,
                                struct buffer *content, const char **problem)
{
    enum http_result result = READ_WHOLE;
    while (result == READ_WHOLE && body->expects != BODY_DONE) {
        char line[LINE_SIZE];
        if (body->expects == BODY_CONTENT)
            result = take_content(body, bytes, content);
        else if ((result = take_line(body, bytes, line)) == READ_WHOLE && !follow_line(body, line))
            result = READ_MALFORMED;
    }
    *problem = result == READ_MALFORMED ? "a chunk of its body is not plainly framed" : NULL;
    return result;
}

void http_body_put(enum http_framing framing, struct buffer *content, bool is_last,
                   struct buffer *bytes)
{
    bool is_chunk = framing == FRAMING_CHUNKS && content->length > 0;
    if (is_chunk) {
        char size[24];
        snprintf(size, sizeof size, "%zx\r\n", content->length);
        buffer_add_text(bytes, size);
    }
    buffer_move(content, bytes, content->length);
    if (is_chunk)
        buffer_add_text(bytes, "\r\n");
    if (is_last && framing == FRAMING_CHUNKS)
        buffer_add_text(bytes, "0\r\n\r\n");
}
