#include "tools/verify/checks.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/formats/json.h"

static const char *const verdict_names[] = {
    [VERDICT_OK] = "ok", [VERDICT_WAIVED] = "waived", [VERDICT_DIFFERENT] = "different"};

void check_add(struct part part, const char *name, enum verdict verdict, const char *declared,
               const char *found)
{
    INVARIANT(json_array_append_new(part.checks,
                                    json_pack("{ss so ss so so}", "part", part.name, "name",
                                              json_text(name), "status", verdict_names[verdict],
                                              "declared", json_text(declared), "found",
                                              json_text(found))) == 0);
}

void check_text(struct part part, const char *name, const char *declared, const char *found)
{
    check_add(part, name, strcmp(declared, found) == 0 ? VERDICT_OK : VERDICT_DIFFERENT, declared,
              found);
}

void check_number(struct part part, const char *name, uint64_t declared, uint64_t found)
{
    AUTO_FREE char *declared_text = heap_format("%" PRIu64, declared);
    AUTO_FREE char *found_text = heap_format("%" PRIu64, found);
    check_text(part, name, declared_text, found_text);
}

static char *sorted_text(struct string_list *list)
{
    string_list_sort(list);
    return list_text(list);
}

void check_list(struct part part, const char *name, struct string_list *declared,
                struct string_list *found)
{
    AUTO_FREE char *declared_text = sorted_text(declared);
    AUTO_FREE char *found_text = sorted_text(found);
    bool same = declared->count == found->count && strcmp(declared_text, found_text) == 0;
    check_add(part, name, same ? VERDICT_OK : VERDICT_DIFFERENT, declared_text, found_text);
}

size_t checks_count(const json_t *checks, enum verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(checks); i++)
        count += strcmp(json_string_value(json_object_get(json_array_get(checks, i), "status")),
                        verdict_names[verdict]) == 0;
    return count;
}

void list_add_format(struct string_list *list, const char *format, ...)
{
    struct error item;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item.message, sizeof item.message, format, arguments);
    va_end(arguments);
    string_list_add(list, item.message);
}

char *list_text(const struct string_list *list)
{
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < list->count; i++) {
        buffer_add_text(&text, i > 0 ? ", " : "");
        buffer_add_text(&text, list->items[i]);
    }
    return heap_string(list->count > 0 ? buffer_text(&text) : "none");
}
