/* Makes the archives that an input describes in JSON, so that lengths, checksums and digests are
 * right unless it says otherwise. An entry has:
 *   path, mode, uid, target, hard_link, device, attributes: as in tar
 *   its content, as `text` (`times` over), `json`, or the `entries` of an archive under a `filter`
 *   `cut`, `flip`: bytes to take off that content's end, and the place of one to change
 * In a path or a content, @N is the digest of the Nth entry before, ^N the digest of that before
 * its filter, and "#N" its size. */
#pragma once

#include <jansson.h>

#include "../fuzz.h"

enum { PACKED_MAX = 32 };

struct packed {
    size_t count;
    struct packed_file {
        const json_t *entry;
        char *path;
        struct buffer content, unfiltered;
    } files[PACKED_MAX];
};

void pack_entries(const json_t *entries, struct packed *packed);
void packed_free(struct packed *packed);
void pack_content(const json_t *entry, const struct packed *before, struct packed_file *file);
uint32_t packed_mode(const json_t *entry);

static inline const char *text_of(const json_t *entry, const char *key)
{
    return json_string_value(json_object_get(entry, key)) ?: "";
}
