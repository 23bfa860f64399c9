/* The few C library functions that our code, the compiler and libfdt call. */
#include <stdint.h>
#include <string.h>

#include "platform.h"

void *memmove(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        size_t at = to < from ? i : size - 1 - i;
        ((volatile uint8_t *)to)[at] = ((const uint8_t *)from)[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t size)
{
    return memmove(to, from, size);
}

void *memset(void *to, int value, size_t size)
{
    while (size-- > 0)
        ((volatile uint8_t *)to)[size] = (uint8_t)value;
    return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
    int difference = 0;
    for (size_t i = 0; i < size && !difference; i++)
        difference = ((const uint8_t *)left)[i] - ((const uint8_t *)right)[i];
    return difference;
}

void *memchr(const void *bytes, int value, size_t size)
{
    for (const uint8_t *next = bytes; size-- > 0; next++)
        if (*next == (uint8_t)value)
            return (void *)next;
    return NULL;
}

size_t strnlen(const char *text, size_t most)
{
    const char *end = memchr(text, '\0', most);
    return end ? (size_t)(end - text) : most;
}

size_t strlen(const char *text)
{
    return strnlen(text, PTRDIFF_MAX);
}

int strcmp(const char *left, const char *right)
{
    return memcmp(left, right, strlen(left) + 1);
}

char *strchr(const char *text, int value)
{
    return memchr(text, value, strlen(text) + 1);
}

char *strrchr(const char *text, int value)
{
    for (size_t i = strlen(text) + 1; i-- > 0;)
        if (text[i] == (char)value)
            return (char *)text + i;
    return NULL;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chose the name. */
_Noreturn void __stack_chk_fail(void);

void __stack_chk_fail(void)
{
    platform_reset();
}
/* NOLINTEND(bugprone-reserved-identifier) */
