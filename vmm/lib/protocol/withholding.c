#include "lib/protocol/withholding.h"

#include <string.h>
#include <sys/param.h>

bool withheld_is_in(const struct string_list *values, const void *bytes, size_t size)
{
    for (size_t i = 0; values && i < values->count; i++) {
        size_t length = strlen(values->items[i]);
        if (length >= WITHHELD_LENGTH_MIN && memmem(bytes, size, values->items[i], length))
            return true;
    }
    return false;
}

size_t withheld_start_at_end(const struct string_list *values, const uint8_t *bytes, size_t size)
{
    size_t longest = 0;
    for (size_t i = 0; values && i < values->count; i++) {
        const char *value = values->items[i];
        for (size_t length = MIN(strlen(value), size);
             length > longest && length >= WITHHELD_LENGTH_MIN; length--)
            if (memcmp(bytes + size - length, value, length) == 0)
                longest = length;
    }
    return longest;
}
