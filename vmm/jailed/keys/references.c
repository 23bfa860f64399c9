#include "jailed/keys/references.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"

#define SYMBOLIC "ref: "
#define TAGS "refs/tags"

enum { FILE_SIZE_MAX = 256 << 20, DEPTH_MAX = 32 };

static bool parse_id(const char *text, git_oid *id)
{
    return strspn(text, "0123456789abcdef") == GIT_OID_HEXSZ && git_oid_fromstr(id, text) == 0;
}

/* What is read later takes the place of what was read before. */
static void take(struct references *references, const char *name, const char *text, bool is_loose)
{
    git_oid id;
    if (!parse_id(text, &id))
        return;
    if (references->head.name && strcmp(name, references->head.name) == 0)
        references->head.id = id;
    if (!path_within(name, TAGS) || (!is_loose && access(name, F_OK) == 0))
        return;
    *ARRAY_PUSH(references->tags, references->tag_count) =
        (struct reference){heap_string(name), id};
}

static void take_loose(struct references *references, const char *name, int depth)
{
    AUTO_STRINGS struct string_list names = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (depth < DEPTH_MAX && !list_path(AT_FDCWD, name, &names) &&
        read_file(AT_FDCWD, name, FILE_SIZE_MAX, &text))
        take(references, name, buffer_text(&text), true);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(name, names.items[i]);
        take_loose(references, inner, depth + 1);
    }
}

static bool read_head(struct reference *head)
{
    AUTO_BUFFER struct buffer content = {0};
    int is_valid = 0;
    if (!read_file(AT_FDCWD, "HEAD", FILE_SIZE_MAX, &content))
        return false;
    char *text = buffer_text(&content);
    text[strcspn(text, "\r\n")] = '\0';
    if (strncmp(text, SYMBOLIC, strlen(SYMBOLIC)) != 0)
        return parse_id(text, &head->id);
    head->name = heap_string(text + strlen(SYMBOLIC));
    return git_reference_name_is_valid(&is_valid, head->name) == 0 && is_valid;
}

bool references_read(struct references *references, struct error *error)
{
    AUTO_BUFFER struct buffer packed = {0};
    if (!read_head(&references->head))
        return fail(error,
                    "Cordon cannot read its HEAD, as in a repository with SHA-256 or reftable");
    read_file(AT_FDCWD, "packed-refs", FILE_SIZE_MAX, &packed);
    for (char *rest = buffer_text(&packed), *line; (line = strsep(&rest, "\r\n"));)
        if (strchr(line, ' '))
            take(references, strchr(line, ' ') + 1, line, false);
    take_loose(references, TAGS, 0);
    if (references->head.name && !path_within(references->head.name, TAGS))
        take_loose(references, references->head.name, 0);
    return true;
}
