/* What credentials look like. Each finder returns a few words for the first that it finds, such as
 * "a private key", or NULL. docs/keys.md lists them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How far a finder looks from where a credential starts. */
enum { KEY_LOOK_BEHIND = 256, KEY_LOOK_AHEAD = 4096 };

struct span {
    const char *start, *end;
};

static inline size_t span_size(struct span span)
{
    return (size_t)(span.end - span.start);
}

/* Those that any file may hold, and that start within `part` of `text`. */
const char *key_find_token(struct span text, struct span part);
/* Those that are known by their file's name, or by its first bytes. */
const char *key_find_setting(const char *path, struct span head);

/* In any letter case. `words` ends with NULL. */
bool span_has_word(struct span span, const char *const *words);
/* Whether it could have come from a random generator, and is not a manual's sample. */
bool span_looks_random(struct span span);
