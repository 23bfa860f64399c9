#include "lib/policy/http_path.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/text.h"

/* How many times over a path may be escaped before it is taken for a trick. */
enum { ESCAPE_DEPTH_MAX = 3 };

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* The byte that the %XX at `text` stands for, or -1 if there is none. */
static int escaped_byte(const char *text, size_t size)
{
    if (size < 3 || text[0] != '%' || !isxdigit((unsigned char)text[1]) ||
        !isxdigit((unsigned char)text[2]))
        return -1;
    return hex_value(text[1]) << 4 | hex_value(text[2]);
}

static bool is_unreserved(int byte)
{
    return byte < 0x80 && (isalnum(byte) || strchr("-._~", byte));
}

static bool add_segment(struct buffer *normal, const char *segment, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bool escaped = segment[i] == '%';
        int byte = escaped ? escaped_byte(segment + i, size - i) : (unsigned char)segment[i];
        if (byte <= 0 || (!escaped && (byte <= ' ' || byte == 0x7f || byte == '?' || byte == '#')))
            return false;
        char text[4] = {(char)byte};
        if (escaped ? !is_unreserved(byte) : byte >= 0x80 || byte == '\\')
            snprintf(text, sizeof text, "%%%02X", byte & 0xff);
        buffer_add_text(normal, text);
        i += escaped ? 2 : 0;
    }
    return true;
}

char *http_path_normalise(const char *path, size_t size)
{
    AUTO_BUFFER struct buffer normal = {0};
    if (size == 0 || path[0] != '/')
        return NULL;
    for (const char *slash = path, *end = path + size, *next; slash < end; slash = next) {
        next = memchr(slash + 1, '/', (size_t)(end - slash - 1));
        next = next ? next : end;
        size_t start = normal.length;
        if (!add_segment(&normal, slash, (size_t)(next - slash)))
            return NULL;
        const char *text = buffer_text(&normal);
        if (strcmp(text + start, "/..") == 0) {
            if (start == 0)
                return NULL;
            normal.length = (size_t)((const char *)memrchr(text, '/', start) - text);
        } else if (strcmp(text + start, "/.") == 0) {
            normal.length = start;
        } else {
            continue;
        }
        if (next == end)
            buffer_add_text(&normal, "/");
    }
    return heap_string(buffer_text(&normal));
}

/* Takes off one layer of escapes, in place. Returns whether there was one. */
static bool unescape(char *text, size_t *size)
{
    size_t before = *size;
    *size = 0;
    for (size_t i = 0; i < before; i++) {
        int byte = escaped_byte(text + i, before - i);
        text[(*size)++] = (char)(byte < 0 ? text[i] : byte);
        i += byte < 0 ? 0 : 2;
    }
    text[*size] = '\0';
    return *size < before;
}

/* Whether it is free of what some servers turn into a dot or a slash: overlong UTF-8, %uXXXX, and
 * the characters that Unicode folds into them. */
static bool has_no_disguise(const char *text, size_t size)
{
    static const uint32_t lookalikes[] = {0x2024, 0x2025, 0x2026, 0x2215, 0x2216, 0xfe30,
                                          0xfe52, 0xfe68, 0xff0e, 0xff0f, 0xff3c};
    for (size_t length; size > 0; text += length, size -= length) {
        uint32_t character;
        length = utf8_decode((const uint8_t *)text, size, &character);
        if (!length || character < ' ' ||
            (character == '%' && (text[1] | 0x20) == 'u' && isxdigit((unsigned char)text[2])))
            return false;
        for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
            if (character == lookalikes[i])
                return false;
    }
    return true;
}

/* Servers drop a segment's parameters, and some its last dots and spaces. */
static bool has_parent_segment(const char *text)
{
    for (; *text; text += strcspn(text, "/\\")) {
        text += strspn(text, "/\\");
        size_t length = strspn(text, ". +");
        if (memmem(text, length, "..", 2) && strchr("/\\;?#", text[length]))
            return true;
    }
    return false;
}

static bool might_climb(const char *rest)
{
    AUTO_FREE char *text = heap_string(rest);
    size_t size = strlen(text);
    for (int depth = 0; depth <= ESCAPE_DEPTH_MAX; depth++) {
        if (!has_no_disguise(text, size) || has_parent_segment(text))
            return true;
        if (!unescape(text, &size))
            return false;
    }
    return true;
}

/* What follows the prefix, or NULL. Clients of npm escape the slash after a scope, and some its @.
 * Elsewhere an escaped slash may be a part of a name, and so of another name than the prefix's. */
static const char *past(const char *path, const char *prefix)
{
    bool is_in_scope = false;
    for (const char *at = prefix; *at; at++) {
        bool opens_scope = *at == '@' && at > prefix && at[-1] == '/';
        if (*path == *at)
            path++;
        else if ((opens_scope || (is_in_scope && *at == '/')) &&
                 escaped_byte(path, strnlen(path, 3)) == *at)
            path += 3;
        else
            return NULL;
        is_in_scope = opens_scope || (is_in_scope && *at != '/');
    }
    bool is_at_edge = prefix[strlen(prefix) - 1] == '/' || !*path || *path == '/' ||
                      (is_in_scope && strncmp(path, "%2F", 3) == 0);
    return is_at_edge ? path : NULL;
}

bool http_path_has_prefix(const char *normal, const char *prefix)
{
    const char *rest = *prefix ? past(normal, prefix) : NULL;
    return rest && (!prefix[1] || !might_climb(rest));
}

/* A server that routes loosely could take a path with more in it for another. */
bool http_path_is_of_git(const char *normal, const char *ending)
{
    size_t length = strlen(normal), ending_length = strlen(ending);
    for (const char *escape = normal; (escape = strchr(escape, '%')); escape++)
        if (strncmp(escape, "%20", 3) != 0)
            return false;
    return length >= ending_length && strcmp(normal + length - ending_length, ending) == 0 &&
           !strchr(normal, ';') && !strcasestr(normal, "git-receive-pack") && !might_climb(normal);
}
