/* A growing queue of bytes, and the writing side of our wire formats: integers are little-endian,
 * and a string is its length as 32 bits, its bytes and a NUL. cursor.h is the reading side. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/heap.h"

struct buffer {
    uint8_t *storage;
    size_t capacity;
    size_t start;
    size_t length;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

static inline uint8_t *buffer_bytes(const struct buffer *buffer)
{
    return buffer->storage ? buffer->storage + buffer->start : (uint8_t *)"";
}

/* Room for `size` more bytes. The caller adds what it wrote there to `length`. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
/* Drops bytes from the front. They stay readable until something is added. */
void buffer_consume(struct buffer *buffer, size_t size);
/* Takes `size` bytes from the front of one to the end of another, with no copy if it can. */
void buffer_move(struct buffer *from, struct buffer *to, size_t size);
/* The content as a C string, valid until the buffer changes. */
char *buffer_text(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

void buffer_put_u32(struct buffer *buffer, uint32_t value);
void buffer_put_u64(struct buffer *buffer, uint64_t value);
/* NULL is put as the empty string. */
void buffer_put_string(struct buffer *buffer, const char *text);
void buffer_put_strings(struct buffer *buffer, const struct string_list *list);
