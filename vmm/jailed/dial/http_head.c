/* A head is read in two passes. The first sees each byte as it arrives, and refuses what is no HTTP
 * as soon as it can. The second splits a whole head into its parts. What is passed on is written
 * anew from those, so the reader only has to be sure of its own reading.
 *
 * A request's lines end in CRLF and are not folded. In a response, a bare LF, a fold and a space
 * before a colon are mended, as RFC 9112 lets a proxy do. */
#include "jailed/dial/http_head.h"

#include <ctype.h>
#include <string.h>

#include "jailed/dial/http_fields.h"

#define DIGITS "0123456789"
#define BLANKS " \t"

enum { LENGTH_DIGITS_MAX = 18, VERSION_SIZE = sizeof "HTTP/1.1" - 1, STATUS_SIZE = 3 };

size_t http_token_length(const char *text)
{
    return strspn(text,
                  "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "!#$%&'*+-.^_`|~");
}

static bool is_version(const char *text)
{
    return strncmp(text, "HTTP/1.0", VERSION_SIZE) == 0 ||
           strncmp(text, "HTTP/1.1", VERSION_SIZE) == 0;
}

/* `line` goes on to a line's end, and has no NUL before that. */
static bool is_start_line(const char *line, bool of_response)
{
    if (of_response)
        return is_version(line) && line[VERSION_SIZE] == ' ' &&
               strspn(line + VERSION_SIZE + 1, DIGITS) == STATUS_SIZE &&
               strchr(" \r\n", line[VERSION_SIZE + 1 + STATUS_SIZE]);
    const char *target = line + http_token_length(line);
    if (target == line || *target++ != ' ')
        return false;
    const char *end = target + strcspn(target, " \t\r");
    return end > target && *end == ' ' && is_version(end + 1) && end[1 + VERSION_SIZE] == '\r';
}

static enum http_result end_line(const char *text, size_t end, bool of_response,
                                 const char **problem)
{
    const char *previous = memrchr(text, '\n', end);
    if (!previous) {
        *problem = is_start_line(text, of_response) ? NULL : "its first line is not HTTP/1.1";
        return READ_PARTIAL;
    }
    const char *line = previous + 1, *after_name = line + http_token_length(line);
    if (*line == '\r' || *line == '\n')
        return READ_WHOLE;
    bool is_fold = isblank((unsigned char)*line) && memchr(text, '\n', (size_t)(previous - text));
    bool is_field =
        after_name > line && after_name[of_response ? strspn(after_name, BLANKS) : 0] == ':';
    if (!is_field && !(of_response && is_fold))
        *problem = "a header is folded, or has an odd name";
    return READ_PARTIAL;
}

static enum http_result find_end(struct http_head_reader *reader, struct buffer *bytes,
                                 const char **problem)
{
    const char *text = buffer_text(bytes);
    while (reader->checked < bytes->length && !*problem) {
        size_t at = reader->checked++;
        unsigned char byte = (unsigned char)text[at];
        bool follows_return = at > 0 && text[at - 1] == '\r';
        if (at >= HTTP_HEAD_MAX)
            *problem = "its head is longer than 64K";
        else if (byte == '\n' ? !follows_return && !reader->of_responses : follows_return)
            *problem = "a line does not end in CRLF";
        else if (iscntrl(byte) && byte != '\r' && byte != '\n' && byte != '\t')
            *problem = "its head has a control character";
        else if (byte == '\n' && end_line(text, at, reader->of_responses, problem) == READ_WHOLE)
            return READ_WHOLE;
    }
    return *problem ? READ_MALFORMED : READ_PARTIAL;
}

/* Without the white space at its end. A line that begins with some is joined to it. */
static char *take_line(char **rest)
{
    char *line = *rest, *end = strchr(line, '\n');
    for (; isblank((unsigned char)end[1]); end = strchr(end, '\n')) {
        *end = ' ';
        if (end[-1] == '\r')
            end[-1] = ' ';
    }
    *rest = end + 1;
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return line;
}

static void split_start_line(char *line, bool of_response, struct http_head *head)
{
    if (of_response) {
        head->status = (unsigned)strtoul(line + VERSION_SIZE, &head->reason, 10);
        head->reason = heap_string(head->reason + strspn(head->reason, BLANKS));
    } else {
        head->method = heap_string(strsep(&line, " "));
        head->target = heap_string(strsep(&line, " "));
    }
    head->minor_version = line[VERSION_SIZE - 1] == '1';
}

static const char *split(char *text, bool of_response, struct http_head *head)
{
    split_start_line(take_line(&text), of_response, head);
    for (char *value; *(value = take_line(&text));) {
        if (head->field_count == HTTP_FIELDS_MAX)
            return "it has more than 256 headers";
        char *name = strsep(&value, ":");
        name[http_token_length(name)] = '\0';
        http_head_add(head, name, value + strspn(value, BLANKS));
    }
    head->closes = head->minor_version == 0 || http_head_lists(head, "Connection", "close");
    return NULL;
}

/* RFC 9110, 8.6: one length that is given several times is that length. */
static const char *take_length(struct http_head *head, const char *value)
{
    for (;; value += 1 + strspn(value + 1, BLANKS)) {
        size_t digits = strspn(value, DIGITS);
        uint64_t length = strtoull(value, NULL, 10);
        if (digits == 0 || digits - strspn(value, "0") > LENGTH_DIGITS_MAX)
            return "its Content-Length is not a plain number";
        if (head->framing == FRAMING_LENGTH && head->length != length)
            return "the length of its body is ambiguous";
        head->framing = FRAMING_LENGTH;
        head->length = length;
        value += digits + strspn(value + digits, BLANKS);
        if (*value != ',')
            return *value ? "its Content-Length is not a plain number" : NULL;
    }
}

const char *http_head_settle(struct http_head *head)
{
    /* Some servers would take "connect" for CONNECT. */
    if (head->method && strpbrk(head->method, "abcdefghijklmnopqrstuvwxyz"))
        return "its method is not in upper case";
    bool has_chunks = false;
    for (const struct http_field *field = head->fields; field < head->fields + head->field_count;
         field++) {
        bool is_length = http_field_is(field, "Content-Length");
        if (!is_length && !http_field_is(field, "Transfer-Encoding"))
            continue;
        const char *problem = is_length ? take_length(head, field->value) : NULL;
        if (problem || strchr(field->name, '_') || (has_chunks && !is_length))
            return problem ?: "the length of its body is ambiguous";
        if (!is_length && (strcasecmp(field->value, "chunked") != 0 || head->minor_version == 0))
            return "its Transfer-Encoding is not plain HTTP/1.1 chunks";
        has_chunks |= !is_length;
    }
    /* RFC 9112, 6.3: a response with both goes by its chunks, and ends its connection. */
    if (has_chunks && head->framing == FRAMING_LENGTH && head->method)
        return "the length of its body is ambiguous";
    head->closes |= has_chunks && head->framing == FRAMING_LENGTH;
    head->framing = has_chunks ? FRAMING_CHUNKS : head->framing;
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
    AUTO_FREE char *text = heap_format("%.*s", (int)reader->checked, buffer_text(bytes));
    *problem = split(text, reader->of_responses, head) ?: http_head_settle(head);
    buffer_consume(bytes, reader->checked);
    reader->checked = 0;
    return *problem ? READ_MALFORMED : READ_WHOLE;
}

void http_head_free(struct http_head *head)
{
    for (size_t i = 0; i < head->field_count; i++) {
        free(head->fields[i].name);
        free(head->fields[i].value);
    }
    free(head->fields);
    free(head->method);
    free(head->target);
    free(head->reason);
    *head = (struct http_head){0};
}
