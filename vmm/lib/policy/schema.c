#include "lib/policy/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/lines.h"

enum { KEYS_MAX = 16, NAME_LENGTH_MAX = 64 };

struct parser {
    const struct ini_file *file;
    const struct section_spec *sections;
    void *document;
    unsigned line;

    struct string_list headers; /* of the sections so far */
    const struct section_spec *section;
    void *target;
    unsigned key_lines[KEYS_MAX];
};

bool ini_file_read(struct ini_file *file, const char *path, struct error *error)
{
    AUTO_FREE char *parent = path_parent(path);
    /* A policy from a pipe has no folder of its own. */
    bool from_descriptor = strcmp(path, "/dev/stdin") == 0 || path_within(path, "/dev/fd") ||
                           path_within(path, "/proc/self/fd");
    file->path = heap_string(path);
    if (!read_file(AT_FDCWD, path, INI_FILE_MAX, &file->text))
        return errno == EFBIG ? fail(error, "%s is larger than %s, so it is no policy", path,
                                     size_text(INI_FILE_MAX).text)
                              : fail_errno(error, "cannot read %s", path);
    file->folder = path_resolve(from_descriptor ? "." : parent);
    return file->folder || fail_errno(error, "cannot find the folder of %s", path);
}

static const struct key_spec *find_key(const struct section_spec *section, const char *name)
{
    for (const struct key_spec *key = section->keys; key->name; key++)
        if (strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

static bool refuse_section(const struct parser *parser, const char *kind, struct error *error)
{
    struct suggestion suggestion = {.typed = kind};
    for (const struct section_spec *section = parser->sections; section->kind; section++)
        suggestion_offer(&suggestion, section->kind);
    if (suggestion.best)
        return fail(error, "there is no section [%s]; did you mean [%s]?", kind, suggestion.best);
    error_set(error, "there is no section [%s]; use one of", kind);
    for (const struct section_spec *section = parser->sections; section->kind; section++)
        error_append(error, " [%s%s]", section->kind, section->named ? " NAME" : "");
    return false;
}

static bool check_name(const struct section_spec *section, const char *name, struct error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    if (!section->named)
        return !*name || fail(error, "[%s] takes no name; remove %s", section->kind, name);
    if (!*name)
        return fail(error, "[%s] needs a name; write [%s NAME]", section->kind, section->kind);
    if (name[strspn(name, allowed)] || strlen(name) > NAME_LENGTH_MAX)
        return fail(error,
                    "%s cannot be a section's name; use at most %d letters, digits, dots, dashes "
                    "and underscores",
                    name, NAME_LENGTH_MAX);
    return true;
}

static bool begin_section(struct parser *parser, const struct ini_line *line, struct error *error)
{
    const struct section_spec *section = parser->sections;
    while (section->kind && strcmp(section->kind, line->word) != 0)
        section++;
    if (!section->kind)
        return refuse_section(parser, line->word, error);

    if (!check_name(section, line->value, error))
        return false;

    AUTO_FREE char *header =
        heap_format("[%s%s%s]", section->kind, section->named ? " " : "", line->value);
    for (size_t i = 0; i < parser->headers.count; i++)
        if (strcmp(parser->headers.items[i], header) == 0)
            return fail(error, "%s appears twice; merge the two%s", header,
                        section->named ? ", or rename one" : "");
    string_list_add(&parser->headers, header);

    memset(parser->key_lines, 0, sizeof parser->key_lines);
    parser->section = section;
    parser->target = section->add ? section->add(parser->document, line->value, parser->line, error)
                                  : parser->document;
    return parser->target;
}

static bool refuse_key(const struct parser *parser, const char *name, struct error *error)
{
    if (parser->section)
        error_set(error, "[%s] has no key `%s`", parser->section->kind, name);
    else
        error_set(error, "`%s` comes before any section", name);
    for (const struct section_spec *section = parser->sections; section->kind; section++)
        if (find_key(section, name))
            return fail_remedy(error, "put it under [%s%s]", section->kind,
                               section->named ? " NAME" : "");
    if (!parser->section)
        return fail_remedy(error, "put a section's header above it");

    struct suggestion suggestion = {.typed = name};
    for (const struct key_spec *key = parser->section->keys; key->name; key++)
        suggestion_offer(&suggestion, key->name);
    if (suggestion.best)
        return fail_remedy(error, "did you mean `%s`?", suggestion.best);
    error_append(error, "; use one of");
    for (const struct key_spec *key = parser->section->keys; key->name; key++)
        error_append(error, " `%s`", key->name);
    return false;
}

static bool set_key(struct parser *parser, const struct ini_line *line, struct error *error)
{
    const struct key_spec *key = parser->section ? find_key(parser->section, line->word) : NULL;
    if (!key)
        return refuse_key(parser, line->word, error);
    INVARIANT(key - parser->section->keys < KEYS_MAX);
    unsigned *first_line = &parser->key_lines[key - parser->section->keys];
    if (*first_line && !key->repeatable)
        return fail(error, "`%s` was already set on line %u; keep one of the two", key->name,
                    *first_line);
    *first_line = parser->line;
    if (!*line->value)
        return fail(error, "`%s` has no value; give it one, or remove the line", key->name);
    return key->parse(line->value, (char *)parser->target + key->offset, parser->file, error) ||
           fail_within(error, "%s", key->name);
}

bool schema_parse(const struct ini_file *file, const struct section_spec *sections, void *document,
                  struct error *error)
{
    struct parser parser = {.file = file, .sections = sections, .document = document};
    struct ini_reader reader;
    struct ini_line line;
    bool good;
    ini_reader_start(&reader, (const char *)buffer_bytes(&file->text), file->text.length);
    while ((good = ini_read(&reader, &line, error)) && line.kind != INI_END) {
        parser.line = reader.line_number;
        good = line.kind == INI_SECTION ? begin_section(&parser, &line, error)
                                        : set_key(&parser, &line, error);
        if (!good)
            break;
    }
    string_list_free(&parser.headers);
    return good || fail_at(error, file, reader.line_number);
}
