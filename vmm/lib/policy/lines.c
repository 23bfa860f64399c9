#include "lib/policy/lines.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/heap.h"
#include "lib/base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

void ini_reader_start(struct ini_reader *reader, const char *text, size_t size)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    reader->next = text + (size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0);
    reader->end = text + size;
    reader->line_number = 0;
}

static char *after_blanks(char *text)
{
    return text + (skip_blanks(text) - text);
}

static bool is_blank_or_comment(const char *text)
{
    text = skip_blanks(text);
    return *text == '\0' || *text == '#' || *text == ';';
}

static bool take_line(struct ini_reader *reader, struct error *error)
{
    const char *start = reader->next;
    const char *newline = memchr(start, '\n', (size_t)(reader->end - start));
    size_t length = (size_t)((newline ? newline : reader->end) - start);
    reader->next = newline ? newline + 1 : reader->end;
    reader->line_number++;
    while (length > 0 && start[length - 1] == '\r')
        length--;
    if (memchr(start, '\0', length))
        return fail(error,
                    "this line has a NUL byte, as a UTF-16 file does; save the file as UTF-8");
    /* Some editors show what follows it as a line of its own, and some do not. */
    if (memchr(start, '\r', length))
        return fail(
            error,
            "this line has a carriage return inside it; save the file with LF or CRLF line ends");
    if (length > INI_LINE_MAX)
        return fail(error, "this line is longer than %d bytes; shorten it", INI_LINE_MAX);
    memcpy(reader->line, start, length);
    reader->line[length] = '\0';
    return true;
}

static bool check_visible(const char *value, struct error *error)
{
    for (size_t length; *value; value += length + (value[length] == '\t')) {
        length = strcspn(value, "\t");
        AUTO_FREE char *visible = text_escape(value, length, ESCAPE_CONTROLS);
        if (strlen(visible) != length)
            return fail(
                error,
                "%s has a control character or is not UTF-8; retype it, and save the file as UTF-8",
                visible);
    }
    return true;
}

/* Ends `*text` where the value in it ends, without its quotes or a comment after it. */
static bool cut_value(char **text, struct error *error)
{
    char *start = *text;
    char *value = *text = after_blanks(start);
    if (*value == '"' || *value == '\'') {
        char *close = strchr(value + 1, *value);
        if (!close)
            return fail(error, "a quote is not closed; add the closing %c", *value);
        if (!is_blank_or_comment(close + 1))
            return fail(
                error,
                "there is text after the closing quote; quote the whole value, or none of it");
        *close = '\0';
        *text = value + 1;
    } else if (starts_with(value, "\u201c") || starts_with(value, "\u2018") ||
               starts_with(value, "\u201e")) {
        return fail(error, "the value is in curly quotes; use straight ones, or none");
    } else {
        char *end = start;
        while (*end && (after_blanks(end) == end || !is_blank_or_comment(end)))
            end++;
        *end = '\0';
        *text = value < end ? value : end;
    }
    return check_visible(*text, error);
}

/* Puts the word at `text` in lower case, and returns what follows it. */
static char *take_word(char *text)
{
    for (; isalnum((unsigned char)*text) || *text == '_' || *text == '-'; text++)
        *text = (char)tolower((unsigned char)*text);
    return text;
}

static bool parse_section(char *text, struct ini_line *line, struct error *error)
{
    char *close = strchr(text, ']');
    if (!close)
        return fail(error, "the section's header has no closing ]; add one");
    if (!is_blank_or_comment(close + 1))
        return fail(error, "there is text after the section's header; put it on a line of its own");
    *close = '\0';
    char *word = after_blanks(text + 1);
    char *word_end = take_word(word);
    char *name = after_blanks(word_end);
    if (word_end == word || (name == word_end && *name))
        return fail(error, "[%s] is not a section's header; write [KIND] or [KIND NAME]", word);
    if (!cut_value(&name, error))
        return false;
    *word_end = '\0';
    *line = (struct ini_line){INI_SECTION, word, name};
    return true;
}

static bool parse_key(char *text, struct ini_line *line, struct error *error)
{
    char *word_end = take_word(text);
    char *separator = after_blanks(word_end);
    if (word_end == text || (*separator != '=' && *separator != ':'))
        return fail(error, "this is not a section's header, a key or a comment; write `key = "
                           "value`, or start a comment with #");
    char *value = separator + 1;
    *word_end = '\0';
    if (!cut_value(&value, error))
        return false;
    *line = (struct ini_line){INI_KEY, text, value};
    return true;
}

bool ini_read(struct ini_reader *reader, struct ini_line *line, struct error *error)
{
    while (reader->next < reader->end) {
        if (!take_line(reader, error))
            return false;
        char *text = after_blanks(reader->line);
        if (!is_blank_or_comment(text))
            return *text == '[' ? parse_section(text, line, error) : parse_key(text, line, error);
    }
    *line = (struct ini_line){INI_END, "", ""};
    return true;
}
