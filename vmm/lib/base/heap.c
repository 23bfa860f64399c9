#include "lib/base/heap.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/status.h"

static void *checked(void *memory)
{
    if (!memory) {
        fputs("cordon: the host is out of memory\n", stderr);
        _exit(STATUS_FAILED);
    }
    return memory;
}

void *heap_zeroed(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *heap_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size ? size : 1));
}

char *heap_string(const char *text)
{
    return checked(strdup(text));
}

char *heap_format_list(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *heap_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = heap_format_list(format, arguments);
    va_end(arguments);
    return text;
}

void *heap_grow(void *array, size_t count, size_t element_size)
{
    /* The capacity is implied: it doubles each time the count reaches a power of two. */
    if (!array || (count & (count - 1)) == 0)
        array = checked(reallocarray(array, count ? count * 2 : 1, element_size));
    memset((char *)array + count * element_size, 0, element_size);
    return array;
}

void string_list_add(struct string_list *list, const char *text)
{
    list->items = heap_grow(list->items, list->count + 1, sizeof(char *));
    list->items[list->count++] = heap_string(text);
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void string_list_sort(struct string_list *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_strings);
}

void string_list_free(struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct string_list){0};
}

bool string_list_has(const struct string_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}
