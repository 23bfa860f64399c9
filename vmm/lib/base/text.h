/* Text that comes from users and guests, made safe to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

/* The length of the well-formed UTF-8 character at `bytes`, or 0 if there is none. */
size_t utf8_decode(const uint8_t *bytes, size_t size, uint32_t *character);

enum escaping {
    ESCAPE_MALFORMED, /* only bytes that are not UTF-8: for JSON, which escapes the rest itself */
    ESCAPE_CONTROLS,  /* also all that a terminal acts on, newlines and reordering marks included */
};

/* A new string with such bytes written as \xNN. */
char *text_escape(const void *bytes, size_t size, enum escaping escaping);

/* Prints one line of Cordon's own on stderr, escaped. */
PRINTF_LIKE(1) void say(const char *format, ...);

/* Writes 2 * size digits and a NUL. */
void text_hex(char *hex, const void *bytes, size_t size);

/* A number of bytes as a policy would spell it: "512M", "1536K", "100B". */
struct size_text {
    char text[24];
};
struct size_text size_text(uint64_t bytes);

/* From host byte order. */
struct ipv4_text {
    char text[16];
};

struct ipv4_text ipv4_text(uint32_t address);

/* Picks, among the candidates offered to it, the one that `typed` is most likely a slip for. */
struct suggestion {
    const char *typed;
    const char *best;
    size_t distance;
};
void suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* Skips spaces, tabs and no-break spaces. */
const char *skip_blanks(const char *text);

/* A whole number from `least` to `most`, in decimal digits alone. */
bool parse_count(const char *text, uint32_t least, uint32_t most, uint32_t *count);
