#include "jailed/dockerfile/reading.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "jailed/dockerfile/words.h"

struct reader {
    char *rest;
    unsigned line;
    struct dockerfile *file;
    struct error *error;
};

char *text_of_file(struct buffer *content, struct error *error)
{
    char *text = buffer_text(content);
    if (strlen(text) == content->length)
        return text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    error_set(error, "it has NUL bytes, as a UTF-16 file does; save it as UTF-8");
    return NULL;
}

static void trim_end(char *text, const char *characters)
{
    for (size_t length = strlen(text); length > 0 && strchr(characters, text[length - 1]);)
        text[--length] = '\0';
}

/* Unlike BuildKit, this takes the CR from a heredoc's lines too, which no shell would run with. */
static char *next_line(struct reader *reader)
{
    char *line = reader->rest && *reader->rest ? strsep(&reader->rest, "\n") : NULL;
    if (line) {
        reader->line++;
        trim_end(line, "\r");
    }
    return line;
}

/* They stand at the very top. Returns the first line that is none. */
static bool read_directives(struct reader *reader, char **line)
{
    char name[8], value[256];
    while ((*line = next_line(reader)) &&
           sscanf(*line, " # %7[a-zA-Z] = %255s", name, value) == 2) {
        if (strcasecmp(name, "escape") == 0) {
            if (strcmp(value, "\\") != 0 && strcmp(value, "`") != 0)
                return fail(reader->error, "the escape character must be \\ or `");
            reader->file->escape = *value;
        } else if (strcasecmp(name, "syntax") == 0) {
            if (!strstr(value, "docker/dockerfile"))
                return fail(reader->error, "the syntax %s is not a Dockerfile's; use --engine",
                            value);
        } else if (strcasecmp(name, "check") != 0) {
            break;
        }
    }
    return true;
}

static bool has_content(const char *line)
{
    char first = line[strspn(line, BLANKS)];
    return first && first != '#';
}

static void join_lines(struct reader *reader, char *line, struct buffer *joined)
{
    const char escape = reader->file->escape;
    for (; line; line = next_line(reader)) {
        if (!has_content(line))
            continue;
        const char *last = strrchr(line, escape);
        bool continues =
            last && !last[1 + strspn(last + 1, " \t")] && (last == line || last[-1] != escape);
        buffer_add(joined, line, continues ? (size_t)(last - line) : strlen(line));
        if (!continues)
            return;
    }
}

static const char *skip_word(const char *text, char escape)
{
    text += word_length(text, escape);
    return text + strspn(text, BLANKS);
}

static char *without_quotes(const char *word, size_t length)
{
    AUTO_BUFFER struct buffer plain = {0};
    char quote = 0;
    for (const char *at = word; at < word + length; at++)
        if (*at == quote || (!quote && (*at == '"' || *at == '\'')))
            quote = (char)(quote ? '\0' : *at);
        else
            buffer_add(&plain, *at == '\\' && at + 1 < word + length ? ++at : at, 1);
    return heap_string(buffer_text(&plain));
}

static void split_instruction(const char *text, struct instruction *instruction)
{
    instruction->verb = heap_format("%.*s", (int)word_length(text, 0), text);
    for (char *at = instruction->verb; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    for (text = skip_word(text, 0); strncmp(text, "--", 2) == 0;) {
        AUTO_FREE char *flag = without_quotes(text + 2, word_length(text + 2, '\\'));
        text = skip_word(text, '\\');
        if (!*flag)
            break;
        string_list_add(&instruction->flags, flag);
    }
    instruction->rest = heap_string(text);
}

static const char *heredoc_name(const char *mark)
{
    mark += strspn(mark, "0123456789");
    if (strncmp(mark, "<<", 2) != 0)
        return NULL;
    mark += 2 + (mark[2] == '-');
    return mark + strspn(mark, " \t");
}

size_t heredoc_mark_length(const char *text)
{
    const char *name = heredoc_name(text);
    size_t length = name ? word_length(name, '\\') : 0;
    return length && !memchr(name, '<', length) ? (size_t)(name - text) + length : 0;
}

static bool read_heredoc(struct reader *reader, const char *mark, struct heredoc *heredoc)
{
    const char *name = heredoc_name(mark);
    size_t length = word_length(name, '\\');
    bool drops_tabs = strstr(mark, "<<")[2] == '-';
    heredoc->name = without_quotes(name, length);
    heredoc->expands = strcspn(name, "'\"") >= length;
    AUTO_BUFFER struct buffer text = {0}, content = {0};
    for (const char *line; (line = next_line(reader));) {
        const char *kept = line + (drops_tabs ? strspn(line, "\t") : 0);
        if (strcmp(kept, heredoc->name) == 0) {
            heredoc->text = heap_string(buffer_text(&text));
            heredoc->content = heap_string(buffer_text(&content));
            return true;
        }
        buffer_add_text(&text, line);
        buffer_add_text(&text, "\n");
        buffer_add_text(&content, kept);
        buffer_add_text(&content, "\n");
    }
    return fail(reader->error, "a heredoc never ends; add a line with only %s", heredoc->name);
}

static bool may_have_heredocs(const struct instruction *instruction)
{
    AUTO_STRINGS struct string_list words = {0};
    bool is_trigger = strcmp(instruction->verb, "ONBUILD") == 0;
    const char *verb = is_trigger ? instruction->rest : instruction->verb;
    AUTO_FREE char *word = heap_format(" %.*s ", (int)word_length(verb, 0), verb);
    return strcasestr(" RUN COPY ADD ", word) &&
           !words_from_json(is_trigger ? skip_word(verb, 0) : instruction->rest, &words);
}

static bool read_instruction(struct reader *reader, char *line, struct instruction *instruction)
{
    AUTO_BUFFER struct buffer whole = {0};
    instruction->line = reader->line;
    join_lines(reader, line + strspn(line, BLANKS), &whole);
    trim_end(buffer_text(&whole), BLANKS);
    whole.length = strlen(buffer_text(&whole));
    split_instruction(buffer_text(&whole) + strspn(buffer_text(&whole), BLANKS), instruction);
    const char *at = may_have_heredocs(instruction) ? instruction->rest : "";
    for (size_t mark; *at; at = skip_word(at + mark, '\\')) {
        if (!(mark = heredoc_mark_length(at)))
            continue;
        struct heredoc *heredoc = ARRAY_PUSH(instruction->heredocs, instruction->heredoc_count);
        if (!read_heredoc(reader, at, heredoc))
            return false;
        AUTO_FREE char *more = heap_format("\n%s%s", heredoc->text, heredoc->name);
        buffer_add_text(&whole, more);
    }
    instruction->text = heap_string(buffer_text(&whole));
    json_auto_t *checked = json_string(instruction->text);
    return checked || fail(reader->error, "it is not UTF-8; save the file as that");
}

bool dockerfile_read(struct buffer *text, struct dockerfile *file, struct error *error)
{
    struct reader reader = {text_of_file(text, error), 0, file, error};
    char *line;
    file->escape = '\\';
    if (!reader.rest || !read_directives(&reader, &line))
        return false;
    if (line && strchr(line, '\r'))
        return fail(error, "its lines end in CR alone; save it with LF or CRLF");
    for (; line; line = next_line(&reader)) {
        unsigned first = reader.line;
        if (has_content(line) &&
            !read_instruction(&reader, line, ARRAY_PUSH(file->instructions, file->count)))
            return fail_within(error, "line %u", first);
    }
    return true;
}

void dockerfile_free(struct dockerfile *file)
{
    for (size_t i = 0; i < file->count; i++) {
        struct instruction *instruction = &file->instructions[i];
        for (size_t j = 0; j < instruction->heredoc_count; j++) {
            free(instruction->heredocs[j].name);
            free(instruction->heredocs[j].text);
            free(instruction->heredocs[j].content);
        }
        free(instruction->heredocs);
        free(instruction->verb);
        string_list_free(&instruction->flags);
        free(instruction->rest);
        free(instruction->text);
    }
    free(file->instructions);
}
