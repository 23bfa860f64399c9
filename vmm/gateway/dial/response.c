#include "gateway/dial/response.h"

#include <string.h>

#include "base/text.h"
#include "gateway/dial/http_fields.h"
#include "gateway/dial/mask.h"

enum { SWITCHING_PROTOCOLS = 101, NO_CONTENT = 204, NOT_MODIFIED = 304 };

enum http_framing response_framing(const struct http_head *head, bool answers_head)
{
    if (answers_head || response_is_interim(head) || head->status == NO_CONTENT ||
        head->status == NOT_MODIFIED)
        return FRAMING_NONE;
    return head->framing == FRAMING_NONE ? FRAMING_CLOSE : head->framing;
}

const char *response_problem(const struct http_head *head, enum http_framing framing,
                             const struct string_list *masked)
{
    if (head->status < 100 || head->status == SWITCHING_PROTOCOLS)
        return "it switches to another protocol";
    for (size_t i = 0; masked->count > 0 && framing != FRAMING_NONE && i < head->field_count; i++) {
        const struct http_field *field = &head->fields[i];
        if (http_field_is(field, "Content-Encoding") && *field->value &&
            strcasecmp(field->value, "identity") != 0)
            return "it is compressed though that was declined, so a secret in it would not be seen";
    }
    return NULL;
}

void response_put(struct buffer *bytes, struct http_head *head, const struct string_list *masked,
                  bool closes)
{
    mask_text(masked, head->reason);
    AUTO_FREE char *line =
        heap_format("HTTP/1.%u %u %s\r\n", head->minor_version, head->status, head->reason);
    buffer_add_text(bytes, line);
    for (size_t i = 0; i < head->field_count; i++) {
        struct http_field *field = &head->fields[i];
        if (http_field_is_of_hop(field))
            continue;
        mask_text(masked, field->name);
        mask_text(masked, field->value);
        http_put_field(bytes, field->name, field->value);
    }
    http_put_end_of_head(bytes, head, closes);
}

void response_put_own(struct buffer *bytes, unsigned status, const char *why, bool answers_head)
{
    const char *reason = status == STATUS_MALFORMED ? "Bad Request"
                         : status == STATUS_DENIED  ? "Forbidden"
                                                    : "Bad Gateway";
    AUTO_FREE char *escaped = text_escape(why, strlen(why), ESCAPE_CONTROLS);
    AUTO_FREE char *body = heap_format("cordon: %s\n", escaped);
    AUTO_FREE char *response =
        heap_format("HTTP/1.1 %u %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
                    "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                    status, reason, strlen(body), answers_head ? "" : body);
    buffer_add_text(bytes, response);
}
