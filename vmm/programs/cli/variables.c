#include "programs/cli/variables.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/base/text.h"

#define BLANKS " \t"

enum { FILE_SIZE_MAX = 1024 * 1024 };

bool variables_add(struct string_list *environment, const char *variable, struct error *error)
{
    if (variable[0] == '=')
        return fail(error, "-e %s has no name; write -e NAME=VALUE", variable);
    if (strchr(variable, '=')) {
        string_list_add(environment, variable);
    } else if (getenv(variable)) {
        AUTO_FREE char *assignment = heap_format("%s=%s", variable, getenv(variable));
        string_list_add(environment, assignment);
    }
    return true;
}

static char *after(char *text, const char *prefix)
{
    return text + (strncmp(text, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
}

static char *after_blanks(char *text)
{
    return text + (skip_blanks(text) - text);
}

/* In place. Only double quotes have escapes. */
static bool unquote(char *value, struct error *error)
{
    static const char written[] = "nrt\\\"", meant[] = "\n\r\t\\\"";
    char quote = *value, *to = value, *from = value + 1;
    for (; *from && *from != quote; from++) {
        const char *escape =
            quote == '"' && *from == '\\' && from[1] ? strchr(written, from[1]) : NULL;
        *to++ = *(escape ? &meant[escape - written] : from);
        from += escape != NULL;
    }
    if (!*from)
        return fail(error, "a quote is not closed; close it, and write a line break as \\n");
    from = after_blanks(from + 1);
    *to = '\0';
    return !*from || *from == '#' ||
           fail(error, "there is text after the closing quote; quote the whole value");
}

static bool take_line(struct string_list *environment, char *line, struct error *error)
{
    for (size_t length = strlen(line); length > 0 && strchr(BLANKS "\r", line[length - 1]);)
        line[--length] = '\0';
    char *name = after_blanks(after(after_blanks(line), "export "));
    if (strchr(name, '\r'))
        return fail(error, "it has a carriage return inside; save it with LF or CRLF line ends");
    if (!*name || *name == '#')
        return true;
    int length = (int)strcspn(name, BLANKS "=");
    char *value = after_blanks(name + length);
    if (length == 0 || (*value && *value != '='))
        return fail(error, "this is not a variable; write NAME=VALUE, or start a comment with #");
    if (!*value)
        return variables_add(environment, name, error);
    bool has_hash = strstr(value, " #") || strstr(value, "\t#");
    value = after_blanks(value + 1);
    bool is_quoted = *value == '"' || *value == '\'';
    if (has_hash && !is_quoted)
        return fail(error, "the # may or may not start a comment; put the value in quotes");
    if (after(value, "\u201c") != value || after(value, "\u2018") != value)
        return fail(error, "the value is in curly quotes; use straight ones, or none");
    if (is_quoted && !unquote(value, error))
        return false;
    AUTO_FREE char *assignment = heap_format("%.*s=%s", length, name, value);
    return variables_add(environment, assignment, error);
}

bool variables_read(struct string_list *environment, const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!read_file(AT_FDCWD, path, FILE_SIZE_MAX, &text))
        return fail_errno(error, "cannot read the --env-file %s, of up to 1M", path);
    if (strlen(buffer_text(&text)) != text.length)
        return fail(error, "%s has a NUL byte, as a UTF-16 file does; save it as UTF-8", path);
    char *rest = after(buffer_text(&text), "\xef\xbb\xbf");
    for (unsigned number = 1; rest; number++)
        if (!take_line(environment, strsep(&rest, "\n"), error))
            return fail_within(error, "%s:%u", path, number);
    return true;
}
