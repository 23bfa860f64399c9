#include "jailed/dial/response.h"

#include <string.h>

#include "jailed/dial/http_fields.h"
#include "jailed/dial/mask.h"
#include "lib/base/text.h"

enum { NO_CONTENT = 204, NOT_MODIFIED = 304 };

enum http_framing response_framing(const struct http_head *head, bool answers_head)
{
    if (answers_head || response_is_interim(head) || head->status == NO_CONTENT ||
        head->status == NOT_MODIFIED)
        return FRAMING_NONE;
    return head->framing == FRAMING_NONE ? FRAMING_CLOSE : head->framing;
}

void response_clean(struct http_head *head, const struct string_list *masked)
{
    for (const char *const *name = http_fields_of_hop; *name; name++)
        http_head_remove(head, *name);
    if (head->reason)
        mask_text(masked, head->reason);
    for (size_t i = 0; i < head->field_count; i++) {
        mask_text(masked, head->fields[i].name);
        mask_text(masked, head->fields[i].value);
    }
}

void response_make_own(unsigned status, const char *why, struct http_head *head,
                       struct buffer *body)
{
    AUTO_FREE char *escaped = text_escape(why, strlen(why), ESCAPE_CONTROLS);
    AUTO_FREE char *text = heap_format("cordon: %s\n", escaped);
    buffer_add_text(body, text);
    *head = (struct http_head){.status = status,
                               .reason = heap_string(status == STATUS_MALFORMED ? "Bad Request"
                                                     : status == STATUS_DENIED  ? "Forbidden"
                                                                                : "Bad Gateway"),
                               .minor_version = 1,
                               .framing = FRAMING_LENGTH,
                               .length = strlen(text),
                               .closes = true};
    http_head_add(head, "Content-Type", "text/plain; charset=utf-8");
}
