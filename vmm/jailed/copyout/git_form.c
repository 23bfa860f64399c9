#include "jailed/copyout/git_form.h"

#include <ctype.h>
#include <git2.h>
#include <iconv.h>
#include <string.h>

#include "lib/base/path.h"

/* Git has more names for these, which differ in their dashes or by -BOM. */
static struct encoding {
    const char *name;
    iconv_t to_utf8;
    bool is_loaded;
} encodings[] = {{.name = "UTF-16"},       {.name = "UTF-16LE"},     {.name = "UTF-16BE"},
                 {.name = "UTF-32"},       {.name = "UTF-32LE"},     {.name = "UTF-32BE"},
                 {.name = "ISO-8859-1"},   {.name = "ISO-8859-15"},  {.name = "LATIN1"},
                 {.name = "CP1252"},       {.name = "WINDOWS-1252"}, {.name = "CP1251"},
                 {.name = "WINDOWS-1251"}, {.name = "SHIFT-JIS"},    {.name = "CP932"},
                 {.name = "EUC-JP"},       {.name = "GBK"},          {.name = "GB18030"},
                 {.name = "BIG5"},         {.name = "EUC-KR"}};

void git_form_prepare(const struct extent_map *originals)
{
    bool has_attributes = extent_map_find(originals, ".git/info/attributes");
    for (size_t i = 0; i < originals->count; i++)
        has_attributes |= strcmp(path_name(originals->extents[i].path), ".gitattributes") == 0;
    for (struct encoding *each = encodings;
         has_attributes && each < encodings + COUNT_OF(encodings); each++) {
        each->to_utf8 = iconv_open("UTF-8", each->name);
        each->is_loaded = (intptr_t)each->to_utf8 != -1;
    }
}

static bool is_same_name(const char *one, const char *other)
{
    for (;; one++, other++) {
        one += strspn(one, "-_");
        other += strspn(other, "-_");
        if (!*one || toupper((uint8_t)*one) != *other)
            return !*one && !*other;
    }
}

static bool decode(const char *name, struct buffer *content)
{
    const char *plain = strcasestr(name, "-BOM") ? "UTF-16" : name;
    for (const struct encoding *each = encodings; each < encodings + COUNT_OF(encodings); each++) {
        if (!each->is_loaded || !is_same_name(plain, each->name))
            continue;
        AUTO_BUFFER struct buffer encoded = *content;
        *content = (struct buffer){0};
        size_t left = encoded.length, size = 4 * left + 1, room = size;
        char *from = (char *)buffer_bytes(&encoded), *to = (char *)buffer_reserve(content, size);
        iconv(each->to_utf8, NULL, NULL, NULL, NULL);
        bool is_whole = iconv(each->to_utf8, &from, &left, &to, &room) != (size_t)-1;
        content->length = size - room;
        return is_whole;
    }
    return false;
}

/* By git's test: no NUL, no lone CR, and few controls. */
static bool looks_like_text(const struct buffer *content)
{
    const uint8_t *bytes = buffer_bytes(content);
    size_t controls = 0;
    for (size_t i = 0; i < content->length; i++) {
        if (!bytes[i] || (bytes[i] == '\r' && (i + 1 == content->length || bytes[i + 1] != '\n')))
            return false;
        controls += bytes[i] == 0x7f || (bytes[i] < ' ' && !strchr("\b\t\n\f\r\033", bytes[i]));
    }
    return (content->length - controls) / 128 >= controls;
}

static void drop_carriage_returns(struct buffer *content)
{
    uint8_t *bytes = buffer_bytes(content);
    size_t kept = 0;
    for (size_t i = 0; i < content->length; i++)
        if (bytes[i] != '\r' || i + 1 == content->length || bytes[i + 1] != '\n')
            bytes[kept++] = bytes[i];
    content->length = kept;
}

static bool is_stored_with_crlf(const struct tracked *tracked, const struct buffer *content)
{
    git_oid id;
    return tracked && memmem(buffer_bytes(content), content->length, "\r\n", 2) &&
           git_odb_hash(&id, buffer_bytes(content), content->length, GIT_OBJECT_BLOB) == 0 &&
           memcmp(id.id, tracked->id, GIT_ID_SIZE) == 0;
}

bool git_form_convert(struct git_view *view, const char *path, const struct tracked *tracked,
                      struct buffer *old, struct buffer *new)
{
    AUTO_FREE char *encoding = git_view_attribute(view, path, "working-tree-encoding");
    AUTO_FREE char *text = git_view_attribute(view, path, "text"),
                   *eol = git_view_attribute(view, path, "eol");
    if (encoding && *encoding && strcmp(encoding, "false") != 0 &&
        !is_same_name(encoding, "UTF8") && !(decode(encoding, old) && decode(encoding, new)))
        return false;
    bool is_guessed = text && strcmp(text, "auto") == 0;
    /* What was committed with CRLF stays so, as the patch must fit it. */
    if ((text ? strcmp(text, "false") == 0 : !eol) || is_stored_with_crlf(tracked, old))
        return true;
    if (!is_guessed || looks_like_text(old))
        drop_carriage_returns(old);
    if (!is_guessed || looks_like_text(new))
        drop_carriage_returns(new);
    return true;
}
