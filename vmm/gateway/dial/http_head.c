/* A head is read in three passes. The first is ours, and sees each byte as it arrives: lines end in
 * CRLF, hold no control character, and are not folded. Only a whole head that has passed goes to
 * http-parser, in one piece, to be split into its parts; so that library, which forgives much and
 * is no longer maintained, never decides where a message ends. The third pass is ours again, and
 * accepts one way alone of saying how long the body is. */
#include "gateway/dial/http_head.h"

#include <ctype.h>
#include <http_parser.h>
#include <string.h>

#include "gateway/dial/http_fields.h"

#define DIGITS "0123456789"

enum { LENGTH_DIGITS_MAX = 18 };

size_t http_token_length(const char *text)
{
    return strspn(text,
                  "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "!#$%&'*+-.^_`|~");
}

static bool is_version(const char *text)
{
    return strncmp(text, "HTTP/1.0", 8) == 0 || strncmp(text, "HTTP/1.1", 8) == 0;
}

/* `line` goes on to a CRLF, and has no NUL before that. */
static bool is_start_line(const char *line, bool of_response)
{
    if (of_response)
        return is_version(line) && line[8] == ' ' && strspn(line + 9, DIGITS) == 3;
    const char *target = line + http_token_length(line);
    if (target == line || *target++ != ' ')
        return false;
    const char *end = target + strcspn(target, " \t\r");
    return end > target && *end == ' ' && is_version(end + 1) && end[9] == '\r';
}

static const char *check_line(const char *text, size_t end, bool of_response)
{
    const char *previous = memrchr(text, '\n', end);
    if (!previous)
        return is_start_line(text, of_response) ? NULL : "its first line is not HTTP/1.1";
    const char *line = previous + 1;
    size_t name_length = http_token_length(line);
    return name_length > 0 && line[name_length] == ':' ? NULL
                                                       : "a header is folded, or has an odd name";
}

static enum http_result find_end(struct http_head_reader *reader, struct buffer *bytes,
                                 const char **problem)
{
    const char *text = buffer_text(bytes);
    while (reader->checked < bytes->length && !*problem) {
        size_t at = reader->checked++;
        unsigned char byte = (unsigned char)text[at];
        if (at >= HTTP_HEAD_MAX)
            *problem = "its head is longer than 64K";
        else if ((byte == '\n') != (at > 0 && text[at - 1] == '\r'))
            *problem = "a line does not end in CRLF";
        else if (iscntrl(byte) && byte != '\r' && byte != '\n' && byte != '\t')
            *problem = "its head has a control character";
        else if (byte == '\n' && at >= 2 && text[at - 2] == '\n')
            return READ_WHOLE;
        else if (byte == '\n')
            *problem = check_line(text, at, reader->of_responses);
    }
    return *problem ? READ_MALFORMED : READ_PARTIAL;
}

/* The library reads the original, so the strings can be ended in our copy as it goes. */
struct splitting {
    const char *original;
    struct http_head *head;
    bool is_complete;
};

static char *cut_out(http_parser *parser, const char *part, size_t size)
{
    struct splitting *splitting = parser->data;
    char *text = splitting->head->storage + (part - splitting->original);
    while (size > 0 && isblank((unsigned char)text[size - 1]))
        size--;
    text[size] = '\0';
    return text;
}

static struct http_head *head_of(http_parser *parser)
{
    return ((struct splitting *)parser->data)->head;
}

static int take_target(http_parser *parser, const char *part, size_t size)
{
    head_of(parser)->target = cut_out(parser, part, size);
    return 0;
}

static int take_reason(http_parser *parser, const char *part, size_t size)
{
    head_of(parser)->reason = cut_out(parser, part, size);
    return 0;
}

static int take_name(http_parser *parser, const char *part, size_t size)
{
    struct http_head *head = head_of(parser);
    char *name = cut_out(parser, part, size);
    *ARRAY_PUSH(head->fields, head->field_count) = (struct http_field){name, name + size};
    return head->field_count > HTTP_FIELDS_MAX;
}

static int take_value(http_parser *parser, const char *part, size_t size)
{
    struct http_head *head = head_of(parser);
    /* The library places an empty value at the start of the next line. */
    if (size > 0)
        head->fields[head->field_count - 1].value = cut_out(parser, part, size);
    return 0;
}

static int take_end(http_parser *parser)
{
    enum { NO_BODY_AND_NO_MORE = 2 };
    ((struct splitting *)parser->data)->is_complete = true;
    return NO_BODY_AND_NO_MORE;
}

static const char *split(const char *text, size_t size, bool of_response, struct http_head *head)
{
    static const http_parser_settings settings = {
        .on_url = take_target,
        .on_status = take_reason,
        .on_header_field = take_name,
        .on_header_value = take_value,
        .on_headers_complete = take_end,
    };
    head->storage = memcpy(heap_zeroed(size + 1), text, size);
    head->target = head->reason = head->storage + size;
    struct splitting splitting = {.original = text, .head = head};
    http_parser parser = {.data = &splitting};
    http_parser_init(&parser, of_response ? HTTP_RESPONSE : HTTP_REQUEST);
    http_parser_execute(&parser, &settings, text, size);
    if (head->field_count > HTTP_FIELDS_MAX)
        return "it has more than 256 headers";
    if (parser.http_errno != HPE_OK || !splitting.is_complete)
        return http_errno_description(HTTP_PARSER_ERRNO(&parser));
    head->method = of_response ? "" : http_method_str(parser.method);
    head->status = parser.status_code;
    head->minor_version = parser.http_minor;
    head->closes = parser.http_minor == 0 || parser.flags & F_CONNECTION_CLOSE;
    return NULL;
}

static const char *find_framing(struct http_head *head)
{
    for (size_t i = 0; i < head->field_count; i++) {
        const struct http_field *field = &head->fields[i];
        bool is_length = http_field_is(field, "Content-Length");
        if (!is_length && !http_field_is(field, "Transfer-Encoding"))
            continue;
        if (head->framing != FRAMING_NONE || strchr(field->name, '_'))
            return "the length of its body is ambiguous";
        size_t digits = strspn(field->value, DIGITS);
        if (is_length && (digits == 0 || digits > LENGTH_DIGITS_MAX || field->value[digits]))
            return "its Content-Length is not a plain number";
        if (!is_length && (strcasecmp(field->value, "chunked") != 0 || head->minor_version == 0))
            return "its Transfer-Encoding is not plain HTTP/1.1 chunks";
        head->framing = is_length ? FRAMING_LENGTH : FRAMING_CHUNKS;
        head->length = is_length ? strtoull(field->value, NULL, 10) : 0;
    }
    return NULL;
}

enum http_result http_head_read(struct http_head_reader *reader, struct buffer *bytes,
                                struct http_head *head, const char **problem)
{
    /* RFC 9112, 2.2: some clients send an empty line after a body. */
    while (bytes->length >= 2 && memcmp(buffer_bytes(bytes), "\r\n", 2) == 0) {
        buffer_consume(bytes, 2);
        reader->checked = 0;
    }
    *problem = NULL;
    enum http_result result = find_end(reader, bytes, problem);
    if (result != READ_WHOLE)
        return result;
    *head = (struct http_head){0};
    *problem = split(buffer_text(bytes), reader->checked, reader->of_responses, head)
                   ?: find_framing(head);
    buffer_consume(bytes, reader->checked);
    reader->checked = 0;
    return *problem ? READ_MALFORMED : READ_WHOLE;
}

void http_head_free(struct http_head *head)
{
    free(head->fields);
    free(head->storage);
    *head = (struct http_head){0};
}
