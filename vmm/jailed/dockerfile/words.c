#include "jailed/dockerfile/words.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/buffer.h"

#define DIGITS "0123456789"
#define NAME_LETTERS DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { EXPANDED_MAX = 1 << 20, NESTING_MAX = 32, MATCHED_MAX = 4096 };

size_t word_length(const char *text, char escape)
{
    const char *at = text;
    for (char quote = 0; *at && (quote || !strchr(BLANKS, *at)); at++)
        if (*at == escape && quote != '\'' && at[1])
            at++;
        else if (*at == quote)
            quote = 0;
        else if (escape && !quote && (*at == '"' || *at == '\''))
            quote = *at;
    return (size_t)(at - text);
}

void words_split(const char *text, char escape, struct string_list *words)
{
    for (size_t length; text += strspn(text, BLANKS), (length = word_length(text, escape));
         text += length) {
        AUTO_FREE char *word = heap_format("%.*s", (int)length, text);
        string_list_add(words, word);
    }
}

bool words_from_json(const char *text, struct string_list *words)
{
    json_auto_t *array = json_loads(text, 0, NULL);
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_string(json_array_get(array, i)))
            return false;
    for (size_t i = 0; i < json_array_size(array); i++)
        string_list_add(words, json_string_value(json_array_get(array, i)));
    return json_is_array(array);
}

struct expansion {
    const char *at;
    struct scope scope;
    bool quotes_are_text;
    int depth;
    struct error *error;
};

static bool matches(const char *pattern, const char *text, size_t length)
{
    AUTO_FREE char *part = heap_format("%.*s", (int)length, text);
    return fnmatch(pattern, part, 0) == 0;
}

/* For # and %, and for ## and %% if `longest`. */
static void trim(const char *value, const char *pattern, char side, bool longest, struct buffer *to)
{
    size_t length = strlen(value), cut = 0;
    for (size_t i = 0; i <= length; i++) {
        size_t size = longest ? length - i : i;
        if (matches(pattern, side == '#' ? value : value + length - size, size)) {
            cut = size;
            break;
        }
    }
    buffer_add(to, value + (side == '#' ? cut : 0), length - cut);
}

static void replace(const char *value, const char *pattern, const char *with, bool all,
                    struct buffer *to)
{
    AUTO_FREE char *starting = heap_format("%s*", pattern);
    for (bool looks = true; *value;) {
        size_t size = looks && fnmatch(starting, value, 0) == 0 ? strlen(value) : 0;
        while (size > 0 && !matches(pattern, value, size))
            size--;
        buffer_add(to, size ? with : value, size ? strlen(with) : 1);
        looks &= all || !size;
        value += size ?: 1;
    }
}

static bool expand_until(struct expansion *text, char stop, bool keeps_escapes, struct buffer *to);

static bool take(struct expansion *text, char character)
{
    bool is_next = *text->at == character;
    text->at += is_next;
    return is_next;
}

static bool apply_pattern(struct expansion *text, char sign, const char *value, struct buffer *to)
{
    AUTO_BUFFER struct buffer pattern = {0}, with = {0};
    bool doubled = take(text, sign);
    if (!expand_until(text, sign == '/' ? '/' : '}', true, &pattern) ||
        (sign == '/' && !expand_until(text, '}', true, &with)))
        return false;
    if (strlen(value) > MATCHED_MAX || pattern.length > MATCHED_MAX || with.length > MATCHED_MAX)
        return fail(text->error, "a pattern works on at most %d bytes; do this in a RUN step",
                    MATCHED_MAX);
    if (sign == '/')
        replace(value, buffer_text(&pattern), buffer_text(&with), doubled, to);
    else
        trim(value, buffer_text(&pattern), sign, doubled, to);
    return true;
}

/* What follows the name in ${NAME...}. */
static bool modify(struct expansion *text, const char *name, const char *value, struct buffer *to)
{
    bool empty_is_unset = take(text, ':');
    char sign = *text->at;
    if (!*name || !sign || !strchr(empty_is_unset ? "-+?" : "-+?#%/", sign))
        return fail(text->error, "${%s is no substitution; write ${NAME}, or \\$ for a dollar sign",
                    name);
    text->at++;
    if (strchr("#%/", sign))
        return apply_pattern(text, sign, value ?: "", to);
    AUTO_BUFFER struct buffer word = {0};
    bool is_set = value && (*value || !empty_is_unset);
    if (!expand_until(text, '}', false, &word))
        return false;
    if (sign == '?' && !is_set)
        return fail(text->error, "%s: %s; give it with --build-arg", name,
                    word.length ? buffer_text(&word) : "it has no value");
    if (sign == '+')
        buffer_add_text(to, is_set ? buffer_text(&word) : "");
    else
        buffer_add_text(to, is_set ? value : buffer_text(&word));
    return true;
}

static bool substitute(struct expansion *text, struct buffer *to)
{
    bool is_braced = take(text, '{');
    bool is_special = *text->at && strchr("@*#?-$!", *text->at);
    size_t length = is_special ? 1 : strspn(text->at, DIGITS) ?: strspn(text->at, NAME_LETTERS);
    AUTO_FREE char *name = heap_format("%.*s", (int)length, text->at);
    const char *value = json_string_value(json_object_get(text->scope.variables, name));
    text->at += length;
    if (is_braced && !(length && take(text, '}')))
        return modify(text, name, value, to);
    buffer_add_text(to, length ? value ?: "" : "$");
    return true;
}

static bool is_escaped(const struct expansion *text, char quote)
{
    char next = *text->at;
    return next && (!quote || next == '"' || next == '$' || next == text->scope.escape);
}

static bool expand_until(struct expansion *text, char stop, bool keeps_escapes, struct buffer *to)
{
    if (++text->depth > NESTING_MAX)
        return fail(text->error, "substitutions are nested more than %d deep", NESTING_MAX);
    char quote = 0;
    for (char next; (next = *text->at) && (quote || next != stop);) {
        text->at++;
        if (next == quote || (!quote && !text->quotes_are_text && strchr("'\"", next))) {
            quote = (char)(quote ? '\0' : next);
        } else if (quote != '\'' && next == '$') {
            if (!substitute(text, to))
                return false;
        } else if (quote != '\'' && next == text->scope.escape && is_escaped(text, quote)) {
            buffer_add(to, &next, keeps_escapes);
            buffer_add(to, text->at++, 1);
        } else if (quote || next != text->scope.escape) {
            buffer_add(to, &next, 1);
        }
        if (to->length > EXPANDED_MAX)
            return fail(text->error, "a value is longer than %d bytes; shorten it", EXPANDED_MAX);
    }
    text->depth--;
    return (!quote && (!stop || take(text, stop))) ||
           fail(text->error, "a %c is missing; add it", quote ?: stop);
}

static char *expand(struct expansion *text)
{
    AUTO_BUFFER struct buffer result = {0};
    if (!expand_until(text, '\0', false, &result))
        return NULL;
    json_auto_t *checked = json_string(buffer_text(&result));
    if (!checked)
        error_set(text->error, "a pattern cuts a character in two; do this in a RUN step");
    return checked ? heap_string(buffer_text(&result)) : NULL;
}

char *word_expand(const char *word, struct scope scope, struct error *error)
{
    return expand(&(struct expansion){word, scope, false, 0, error});
}

char *heredoc_expand(const char *text, struct scope scope, struct error *error)
{
    return expand(&(struct expansion){text, scope, true, 0, error});
}
