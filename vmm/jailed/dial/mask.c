/* Forms are sought in the original bytes and masked in a copy, so those that overlap are all found.
 * Of a stream, only an end that could be the start of a form is held back. */
#include "jailed/dial/mask.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "jailed/dial/base64.h"

/* A shorter run of base64 would turn up by chance. */
enum { BASE64_FORM_MIN = 6 };

static void add_form(struct string_list *forms, const char *form)
{
    for (size_t i = 0; i < forms->count; i++)
        if (strcmp(forms->items[i], form) == 0)
            return;
    if (*form)
        string_list_add(forms, form);
}

/* The digits that depend on the value alone, when `offset` bytes come before it. */
static void add_base64(struct string_list *forms, const char *value, size_t offset)
{
    AUTO_FREE char *shifted = heap_format("%*s%s", (int)offset, "", value);
    AUTO_BUFFER struct buffer text = {0};
    base64_encode(shifted, strlen(shifted), &text);
    size_t first = (offset * 8 + 5) / 6;
    text.length = strlen(shifted) * 8 / 6;
    if (text.length >= first + BASE64_FORM_MIN)
        add_form(forms, buffer_text(&text) + first);
}

static void add_backslashed(struct string_list *forms, const char *value, const char *escaped)
{
    AUTO_BUFFER struct buffer text = {0};
    for (; *value; value++) {
        if (strchr(escaped, *value))
            buffer_add_text(&text, "\\");
        buffer_add(&text, value, 1);
    }
    add_form(forms, buffer_text(&text));
}

static void add_percent_encoded(struct string_list *forms, const char *value)
{
    AUTO_BUFFER struct buffer text = {0};
    for (; *value; value++) {
        char piece[4] = {*value};
        if (!isalnum((unsigned char)*value) && !strchr("-._~", *value))
            snprintf(piece, sizeof piece, "%%%02X", (unsigned char)*value);
        buffer_add_text(&text, piece);
    }
    add_form(forms, buffer_text(&text));
}

void mask_add_forms(struct string_list *forms, const char *value)
{
    add_form(forms, value);
    for (size_t offset = 0; offset < 3; offset++)
        add_base64(forms, value, offset);
    add_backslashed(forms, value, "\"\\");
    add_backslashed(forms, value, "\"\\/");
    add_percent_encoded(forms, value);
}

/* Returns the furthest end of a form that begins before `boundary`. */
static size_t cover(const struct string_list *forms, const uint8_t *original, uint8_t *copy,
                    size_t size, size_t boundary)
{
    size_t furthest = 0;
    for (size_t i = 0; i < forms->count; i++) {
        size_t length = strlen(forms->items[i]);
        const uint8_t *found;
        for (size_t at = 0; (found = memmem(original + at, size - at, forms->items[i], length));
             at++) {
            at = (size_t)(found - original);
            memset(copy + at, '*', length);
            if (at < boundary && at + length > furthest)
                furthest = at + length;
        }
    }
    return furthest;
}

void mask_text(const struct string_list *forms, char *text)
{
    AUTO_FREE char *original = heap_string(text);
    cover(forms, (const uint8_t *)original, (uint8_t *)text, strlen(text), 0);
}

static size_t longest_open_end(const struct string_list *forms, const uint8_t *bytes, size_t size)
{
    size_t longest = 0;
    for (size_t i = 0; i < forms->count; i++) {
        size_t length = strlen(forms->items[i]) - 1;
        for (length = length < size ? length : size; length > longest; length--)
            if (memcmp(bytes + size - length, forms->items[i], length) == 0)
                break;
        longest = length > longest ? length : longest;
    }
    return longest;
}

void mask_stream(const struct string_list *forms, struct masker *masker, struct buffer *piece,
                 bool is_last)
{
    if (forms->count == 0)
        return;
    AUTO_BUFFER struct buffer window = masker->held;
    buffer_add(&window, buffer_bytes(piece), piece->length);
    const uint8_t *original = buffer_bytes(&window);
    size_t passed =
        window.length - (is_last ? 0 : longest_open_end(forms, original, window.length));

    piece->length = 0;
    uint8_t *copy = memcpy(buffer_reserve(piece, window.length + 1), original, window.length);
    memset(copy, '*', masker->covered);
    size_t covered = cover(forms, original, copy, window.length, passed);
    covered = covered > masker->covered ? covered : masker->covered;
    piece->length = passed;

    *masker = (struct masker){.covered = covered > passed ? covered - passed : 0};
    buffer_add(&masker->held, original + passed, window.length - passed);
}
