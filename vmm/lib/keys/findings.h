/* What a search has found, and how that is told. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"
#include "lib/keys/hits.h"

enum { KEY_FILES_MAX = 100 }; /* that are named, of the allowed and of the refused */

struct key_file {
    char *path; /* within the input */
    char *what;
    char *commit; /* or NULL */
    char *within; /* the archive or git's folder that holds it; or NULL */
    enum key_verdict { KEY_ALLOWED, KEY_REFUSED, KEY_IS_SECRET } verdict;
};

struct key_findings {
    bool searched; /* a snapshot's inputs are not */
    bool is_one_file;
    struct key_file *files;
    size_t count;
    uint64_t allowed, refused;
};

/* Does nothing if the hit has no `what`. `within` may be NULL. */
void key_findings_add(struct key_findings *findings, const struct key_hit *hit, const char *within,
                      bool is_allowed);
/* A new string: its path, its commit, and what it has. */
char *key_file_text(const struct key_file *file);
/* Fails if any file is refused, with the lines that would mend that. */
bool key_findings_check(const struct key_findings *findings, struct error *error);
json_t *key_findings_json(const struct key_findings *findings);

static inline void key_findings_free(struct key_findings *findings)
{
    for (struct key_file *file = findings->files; file < findings->files + findings->count;
         file++) {
        free(file->path);
        free(file->what);
        free(file->commit);
        free(file->within);
    }
    free(findings->files);
    *findings = (struct key_findings){0};
}
