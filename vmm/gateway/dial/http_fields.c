#include "gateway/dial/http_fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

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

bool http_field_is_of_hop(const struct http_field *field)
{
    static const char *const names[] = {
        "Connection", "Proxy-Connection", "Keep-Alive",     "Upgrade",           "HTTP2-Settings",
        "TE",         "Trailer",          "Content-Length", "Transfer-Encoding", NULL,
    };
    return http_field_is_among(field, names);
}

void http_put_field(struct buffer *bytes, const char *name, const char *value)
{
    buffer_add_text(bytes, name);
    buffer_add_text(bytes, ": ");
    buffer_add_text(bytes, value);
    buffer_add_text(bytes, "\r\n");
}

void http_put_end_of_head(struct buffer *bytes, const struct http_head *head, bool closes)
{
    if (head->framing == FRAMING_LENGTH) {
        char length[24];
        snprintf(length, sizeof length, "%" PRIu64, head->length);
        http_put_field(bytes, "Content-Length", length);
    }
    if (head->framing == FRAMING_CHUNKS)
        http_put_field(bytes, "Transfer-Encoding", "chunked");
    if (closes)
        http_put_field(bytes, "Connection", "close");
    buffer_add_text(bytes, "\r\n");
}
