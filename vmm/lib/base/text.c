#include "lib/base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/buffer.h"

size_t utf8_decode(const uint8_t *bytes, size_t size, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4 || length > size)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *text_escape(const void *bytes, size_t size, enum escaping escaping)
{
    struct buffer escaped = {0};
    for (const uint8_t *next = bytes, *end = next + size; next < end;) {
        uint32_t character = 0;
        size_t length = utf8_decode(next, (size_t)(end - next), &character);
        if (length && character && !(escaping == ESCAPE_CONTROLS && is_control(character))) {
            buffer_add(&escaped, next, length);
            next += length;
        } else {
            char code[] = "\\x00";
            text_hex(code + 2, next++, 1);
            buffer_add_text(&escaped, code);
        }
    }
    return buffer_text(&escaped);
}

void say(const char *format, ...)
{
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    AUTO_FREE char *escaped = text_escape(line, strlen(line), ESCAPE_CONTROLS);
    fprintf(stderr, "cordon: %s\n", escaped);
}

void text_hex(char *hex, const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        *hex++ = digits[((const uint8_t *)bytes)[i] >> 4];
        *hex++ = digits[((const uint8_t *)bytes)[i] & 15];
    }
    *hex = '\0';
}

struct size_text size_text(uint64_t bytes)
{
    const char *unit = "BKMGT";
    for (; bytes && bytes % 1024 == 0 && unit[1]; unit++)
        bytes /= 1024;
    struct size_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 "%c", bytes, *unit);
    return result;
}

enum { WORD_MAX = 32 };

static size_t edit_distance(const char *from, const char *to)
{
    size_t row[WORD_MAX + 1];
    size_t length = strlen(to);
    for (size_t j = 0; j <= WORD_MAX; j++)
        row[j] = j;
    for (size_t i = 0; from[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (from[i] != to[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    INVARIANT(strlen(candidate) <= WORD_MAX);
    size_t distance = edit_distance(suggestion->typed, candidate);
    size_t typed_length = strlen(suggestion->typed);
    if (typed_length >= 3 && strncmp(candidate, suggestion->typed, typed_length) == 0)
        distance = 1;
    if (distance <= 2 && distance < strlen(candidate) &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

struct ipv4_text ipv4_text(uint32_t address)
{
    struct ipv4_text dotted;
    snprintf(dotted.text, sizeof dotted.text, "%u.%u.%u.%u", address >> 24, address >> 16 & 0xff,
             address >> 8 & 0xff, address & 0xff);
    return dotted;
}

const char *skip_blanks(const char *text)
{
    for (;; text += 2) {
        text += strspn(text, " \t");
        if (strncmp(text, "\u00a0", 2) != 0)
            return text;
    }
}

bool parse_count(const char *text, uint32_t least, uint32_t most, uint32_t *count)
{
    unsigned long long value = strtoull(text, NULL, 10);
    *count = (uint32_t)value;
    return *text && !text[strspn(text, "0123456789")] && value >= least && value <= most;
}
