/* Allocation. Running out of memory ends the process with Cordon's own failure status, so no
 * caller checks for NULL; sizes that come from outside are bounded before they get here. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include "lib/base/error.h"

#define AUTO_FREE __attribute__((cleanup(heap_cleanup)))

static inline void heap_cleanup(void *pointer)
{
    free(*(void **)pointer);
}

__attribute__((returns_nonnull)) void *heap_zeroed(size_t size);
__attribute__((returns_nonnull)) void *heap_resize(void *memory, size_t size);
__attribute__((returns_nonnull)) char *heap_string(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *heap_format(const char *format, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *heap_format_list(const char *format,
                                                                              va_list arguments);

/* Grows `array`, which holds `count` elements, by a zeroed one, and yields a pointer to that. */
#define ARRAY_PUSH(array, count) \
    ((array) = heap_grow((array), (count), sizeof(*(array))), &(array)[(count)++])
__attribute__((returns_nonnull)) void *heap_grow(void *array, size_t count, size_t element_size);

/* Owns its strings. Once anything has been added, `items` ends with NULL, like argv. */
struct string_list {
    char **items;
    size_t count;
};

#define AUTO_STRINGS __attribute__((cleanup(string_list_free)))

void string_list_add(struct string_list *list, const char *text);
bool string_list_has(const struct string_list *list, const char *text);
/* By their bytes. */
void string_list_sort(struct string_list *list);
void string_list_free(struct string_list *list);
