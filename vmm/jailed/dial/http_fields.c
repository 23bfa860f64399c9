#include "jailed/dial/http_fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int folded(char letter)
{
    return letter == '_' ? '-' : tolower((unsigned char)letter);
}

bool http_field_is(const struct http_field *field, const char *name)
{
    const char *own = field->name;
    for (; *own && folded(*own) == folded(*name); own++)
        name++;
    return !*own && !*name;
}

bool http_field_is_among(const struct http_field *field, const char *const *names)
{
    while (*names && !http_field_is(field, *names))
        names++;
    return *names;
}

const char *http_head_find(const struct http_head *head, const char *name, size_t *count)
{
    const char *value = NULL;
    size_t found = 0;
    for (size_t i = 0; i < head->field_count; i++) {
        if (http_field_is(&head->fields[i], name)) {
            value = head->fields[i].value;
            found++;
        }
    }
    if (count)
        *count = found;
    return value;
}

bool http_head_lists(const struct http_head *head, const char *name, const char *item)
{
    static const char between[] = ", \t";
    for (const struct http_field *field = head->fields; field < head->fields + head->field_count;
         field++)
        for (const char *at = http_field_is(field, name) ? field->value : ""; *at;) {
            size_t length = strcspn(at, between);
            if (length == strlen(item) && strncasecmp(at, item, length) == 0)
                return true;
            at += length + strspn(at + length, between);
        }
    return false;
}

void http_head_add(struct http_head *head, const char *name, const char *value)
{
    *ARRAY_PUSH(head->fields, head->field_count) =
        (struct http_field){heap_string(name), heap_string(value)};
}

void http_head_add_websocket(struct http_head *head)
{
    http_head_add(head, "Upgrade", "websocket");
    http_head_add(head, "Connection", "Upgrade");
}

void http_head_remove(struct http_head *head, const char *name)
{
    size_t kept = 0;
    for (struct http_field *field = head->fields; field < head->fields + head->field_count;
         field++) {
        if (!http_field_is(field, name)) {
            head->fields[kept++] = *field;
            continue;
        }
        free(field->name);
        free(field->value);
    }
    head->field_count = kept;
}

const char *const http_fields_of_hop[] = {
    "Connection", "Proxy-Connection", "Keep-Alive",     "Upgrade",           "HTTP2-Settings",
    "TE",         "Trailer",          "Content-Length", "Transfer-Encoding", NULL,
};

static void put_field(struct buffer *bytes, const char *name, const char *value)
{
    buffer_add_text(bytes, name);
    buffer_add_text(bytes, ": ");
    buffer_add_text(bytes, value);
    buffer_add_text(bytes, "\r\n");
}

void http_head_put(const struct http_head *head, struct buffer *bytes)
{
    AUTO_FREE char *line =
        head->method
            ? heap_format("%s %s HTTP/1.%u\r\n", head->method, head->target, head->minor_version)
            : heap_format("HTTP/1.%u %u %s\r\n", head->minor_version, head->status, head->reason);
    buffer_add_text(bytes, line);
    for (size_t i = 0; i < head->field_count; i++)
        put_field(bytes, head->fields[i].name, head->fields[i].value);
    if (head->framing == FRAMING_LENGTH) {
        char length[24];
        snprintf(length, sizeof length, "%" PRIu64, head->length);
        put_field(bytes, "Content-Length", length);
    }
    if (head->framing == FRAMING_CHUNKS)
        put_field(bytes, "Transfer-Encoding", "chunked");
    if (head->closes)
        put_field(bytes, "Connection", "close");
    buffer_add_text(bytes, "\r\n");
}
