#include "lib/formats/exact.h"

#include <string.h>

#include "lib/base/text.h"

json_t *exact_json(const char *text)
{
    json_t *plain = text ? json_string(text) : json_null();
    if (plain || !text)
        return plain;
    AUTO_FREE char *hex = heap_zeroed(2 * strlen(text) + 1);
    text_hex(hex, text, strlen(text));
    return json_pack("{ss}", "hex", hex);
}

json_t *exact_json_list(const struct string_list *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, exact_json(list->items[i]));
    return array;
}

bool exact_text(const json_t *value, char **text)
{
    *text = json_is_string(value) ? heap_string(json_string_value(value)) : NULL;
    if (*text || !value || json_is_null(value))
        return true;
    const char *hex = json_string_value(json_object_get(value, "hex"));
    if (!hex || strlen(hex) % 2 || hex[strspn(hex, "0123456789abcdefABCDEF")])
        return false;
    size_t size = strlen(hex) / 2;
    *text = heap_zeroed(size + 1);
    for (size_t i = 0; i < size; i++)
        (*text)[i] = (char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    return strlen(*text) == size;
}

bool exact_texts(const json_t *array, struct string_list *list)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        AUTO_FREE char *text = NULL;
        if (!exact_text(json_array_get(array, i), &text) || !text)
            return false;
        string_list_add(list, text);
    }
    return !array || json_is_null(array) || json_is_array(array);
}
