/* Reads an INI file against tables of its sections and keys. Whatever the tables do not name, or
 * the file says twice, is refused with its line. */
#pragma once

#include "lib/policy/policy.h"

struct key_spec {
    const char *name;
    /* Stores the value in the field at `offset` of its section's structure. */
    bool (*parse)(const char *value, void *field, const struct ini_file *file, struct error *error);
    size_t offset;
    bool repeatable;
};

/* clang-format off */
#define KEY(structure, name, field, parser) {name, parser, offsetof(struct structure, field), false}
#define LIST(structure, name, field, parser) {name, parser, offsetof(struct structure, field), true}
/* clang-format on */

struct section_spec {
    const char *kind;
    bool named;
    const struct key_spec *keys; /* ends with a nameless one */
    /* Adds a named section to the document, and returns its structure; NULL on failure. A section
     * without a name keeps its keys in the document itself. */
    void *(*add)(void *document, const char *name, unsigned line, struct error *error);
};

bool ini_file_read(struct ini_file *file, const char *path, struct error *error);

/* `sections` ends with one that has no kind. */
bool schema_parse(const struct ini_file *file, const struct section_spec *sections, void *document,
                  struct error *error);

/* Puts "PATH:LINE: " before the message. */
#define fail_at(error, file, line) fail_within(error, "%s:%u", (file)->path, line)
