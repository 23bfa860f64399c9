#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "tools/report/wording.h"

#define AFTER_KEY ".:?!#}"

struct short_text count_text(json_int_t count)
{
    char digits[24];
    struct short_text result = {0};
    int length = snprintf(digits, sizeof digits, "%lld", count);
    for (int from = 0, to = 0; from < length; from++) {
        if (from > (count < 0) && (length - from) % 3 == 0)
            result.text[to++] = ',';
        result.text[to++] = digits[from];
    }
    return result;
}

struct short_text duration_text(json_int_t milliseconds)
{
    struct short_text result;
    json_int_t seconds = milliseconds / 1000;
    if (seconds < 1)
        snprintf(result.text, sizeof result.text, "%lld ms", milliseconds);
    else if (seconds < 60)
        snprintf(result.text, sizeof result.text, "%lld.%lld s", seconds, milliseconds / 100 % 10);
    else if (seconds < 3600)
        snprintf(result.text, sizeof result.text, "%lld min %lld s", seconds / 60, seconds % 60);
    else
        snprintf(result.text, sizeof result.text, "%lld h %lld min", seconds / 3600,
                 seconds / 60 % 60);
    return result;
}

struct short_text time_text(const char *time)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.19s", time);
    char *separator = strchr(result.text, 'T');
    if (separator)
        *separator = ' ';
    return result;
}

/* As a shell would need it, so that one value cannot pass for two, or for words of ours. */
static void add_quoted(struct buffer *out, const char *text)
{
    if (*text && !strpbrk(text, " \t\n'\"`$&;|<>(){}#")) {
        buffer_add_text(out, text);
        return;
    }
    buffer_add_text(out, "'");
    for (; *text; text++)
        buffer_add(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    buffer_add_text(out, "'");
}

static void add_number(struct buffer *out, json_int_t number, char form)
{
    char plain[24];
    snprintf(plain, sizeof plain, "%lld", number);
    if (form == 'm' && number >= 0) {
        buffer_add_text(out, size_text((uint64_t)number).text);
    } else if (form == 'd') {
        buffer_add_text(out, duration_text(number).text);
    } else {
        buffer_add_text(out, form == 't' ? count_text(number).text : plain);
    }
}

static void add_value(struct buffer *out, const json_t *value, char form)
{
    const char *text = json_string_value(value);
    if (text && (form == 't' || form == 'h')) {
        AUTO_FREE char *part =
            text_escape(text, strnlen(text, form == 'h' ? 12 : SIZE_MAX / 2), ESCAPE_MALFORMED);
        buffer_add_text(out, part);
    } else if (text) {
        add_quoted(out, text);
    } else if (json_is_integer(value)) {
        add_number(out, json_integer_value(value), form);
    } else if (json_is_array(value) && form != 'j') {
        for (size_t i = 0; i < json_array_size(value); i++) {
            buffer_add_text(out, i == 0 ? "" : form == 'c' ? " " : ", ");
            add_value(out, json_array_get(value, i), 'j');
        }
    } else {
        AUTO_FREE char *dumped = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        buffer_add_text(out, dumped ?: "");
    }
}

/* Takes the field whose opening brace was just passed. Returns whether it has anything to show. */
static bool add_field(struct buffer *out, const char **pattern, const json_t *value)
{
    const char *at = *pattern - 1;
    do {
        size_t length = strcspn(++at, AFTER_KEY);
        value = json_object_getn(value, at, length);
        at += length;
    } while (*at == '.');
    const char *end = strchr(at, '}');
    *pattern = end + 1;
    if (*at == '?' || *at == '!') {
        bool holds = *at == '?' ? json_is_true(value) : json_is_false(value) || json_is_null(value);
        buffer_add(out, at + 1, holds ? (size_t)(end - at - 1) : 0);
        return holds;
    }
    if (!value || json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0))
        return false;
    if (*at == '#') {
        add_value(out, value, 't');
        buffer_add_text(out, " ");
        buffer_add(out, at + 1, (size_t)(end - at - 1));
        buffer_add_text(out, json_integer_value(value) == 1 ? "" : "s");
    } else if (*at == '}' || at[1] != '-') {
        add_value(out, value, (char)(*at == ':' ? at[1] : 0));
    }
    return true;
}

static void fill(struct buffer *out, const char *pattern, const json_t *object)
{
    size_t part = 0;
    bool whole = true;
    while (*pattern) {
        char next = *pattern++;
        if (next == '[') {
            part = out->length;
            whole = true;
        } else if (next == ']') {
            out->length = whole ? out->length : part;
        } else if (next == '{') {
            whole &= add_field(out, &pattern, object);
        } else {
            buffer_add(out, &next, 1);
        }
    }
}

char *words_fill(const char *pattern, const json_t *object)
{
    struct buffer out = {0};
    fill(&out, pattern, object);
    return buffer_text(&out);
}

static bool names_field(const char *pattern, const char *key)
{
    while ((pattern = strchr(pattern, '{'))) {
        size_t length = strcspn(++pattern, AFTER_KEY);
        if (strncmp(pattern, key, length) == 0 && !key[length])
            return true;
    }
    return false;
}

char *words_fill_all(const char *pattern, const json_t *object)
{
    struct buffer out = {0};
    const char *key;
    json_t *value;
    fill(&out, pattern, object);
    json_object_foreach((json_t *)object, key, value)
    {
        if (names_field(pattern, key))
            continue;
        buffer_add_text(&out, out.length ? "  " : "");
        add_quoted(&out, key);
        buffer_add_text(&out, "=");
        add_value(&out, value, 'j');
    }
    return buffer_text(&out);
}
