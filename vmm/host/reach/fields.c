#include "host/reach/fields.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/text.h"

void phrase_add(struct buffer *phrase, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = heap_format_list(format, arguments);
    va_end(arguments);
    buffer_add_text(phrase, text);
}

void phrase_add_list(struct buffer *phrase, const char *before, const json_t *object,
                     const char *key)
{
    EACH (item, object, key) {
        buffer_add_text(phrase, item_index ? ", " : before);
        if (json_is_string(item))
            buffer_add_text(phrase, json_string_value(item));
        else
            phrase_add(phrase, "%lld", json_integer_value(item));
    }
}

void phrase_add_destination(struct buffer *phrase, const json_t *rule)
{
    const char *dialled = text_at(rule, "dial_host");
    size_t ports = count_at(rule, "ports");
    if (true_at(rule, "public"))
        buffer_add_text(phrase, "every public address");
    phrase_add_list(phrase, "", rule, "hosts");
    if (true_at(rule, "anyone") && !true_at(rule, "public"))
        buffer_add_text(phrase, " (so anybody's server)");
    phrase_add_list(phrase, ports > 1 ? " on ports " : " on port ", rule, "ports");
    if (ports == 0)
        buffer_add_text(phrase, " on any port");
    if (dialled)
        phrase_add(phrase, ", dialled at %s", dialled);
    if (number_at(rule, "dial_port"))
        phrase_add(phrase, " port %u", (unsigned)number_at(rule, "dial_port"));
}

void phrase_add_bounds(struct buffer *phrase, const json_t *rule)
{
    if (count_at(rule, "methods"))
        phrase_add_list(phrase, "only ", rule, "methods");
    if (true_at(rule, "git_clone"))
        buffer_add_text(phrase,
                        count_at(rule, "methods") ? " and git's cloning" : "only git's cloning");
    else if (!count_at(rule, "methods"))
        buffer_add_text(phrase, "anything");
    phrase_add_list(phrase, " under ", rule, "prefixes");
    bool is_limited =
        count_at(rule, "methods") || count_at(rule, "prefixes") || true_at(rule, "git_clone");
    if (true_at(rule, "websocket") == is_limited)
        buffer_add_text(phrase, is_limited ? ", WebSockets too" : " but WebSockets");
    if (number_at(rule, "send"))
        phrase_add(phrase, ", sending up to %s", size_text(number_at(rule, "send")).text);
    if (!true_at(rule, "open"))
        buffer_add_text(phrase, ", closed at the start");
}

void phrase_add_tripwire(struct buffer *phrase, const json_t *tripwire)
{
    phrase_add(phrase, "%son %s", true_at(tripwire, "imposed") ? "of a ceiling: " : "",
               text_at(tripwire, "when"));
    if (number_at(tripwire, "count") > 1)
        phrase_add(phrase, " (event %u)", (unsigned)number_at(tripwire, "count"));
    phrase_add_list(phrase, ", do ", tripwire, "do");
}
