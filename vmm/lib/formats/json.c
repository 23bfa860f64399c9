#include "lib/formats/json.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

static void *allocate(size_t size)
{
    return heap_resize(NULL, size);
}

void json_use_checked_heap(void)
{
    json_set_alloc_funcs(allocate, free);
}

json_t *json_bytes(const void *bytes, size_t size)
{
    AUTO_FREE char *text = text_escape(bytes, size, ESCAPE_MALFORMED);
    return json_string(text);
}

json_t *json_text(const char *text)
{
    return text ? json_bytes(text, strlen(text)) : json_null();
}

json_t *json_texts(const struct string_list *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_text(list->items[i]));
    return array;
}

json_t *json_limit(uint64_t limit)
{
    return limit ? json_integer((json_int_t)limit) : json_null();
}

json_t *json_time(int64_t time)
{
    char seconds[32];
    struct tm calendar = calendar_of(time);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", &calendar);
    return json_sprintf("%s.%06dZ", seconds, (int)(time % SECOND / 1000));
}

char *json_line(const json_t *value)
{
    char *line = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII);
    INVARIANT(line);
    return line;
}

const char *record_text(const json_t *record, const char *key)
{
    return json_string_value(json_object_get(record, key)) ?: "";
}

json_t *labels_json(const struct string_list *labels)
{
    json_t *object = json_object();
    for (size_t i = 0; i < labels->count; i++) {
        size_t length = strcspn(labels->items[i], "=");
        json_auto_t *key = json_bytes(labels->items[i], length);
        json_object_set_new(object, json_string_value(key),
                            json_text(labels->items[i] + length + 1));
    }
    return object;
}
