/* What a search finds in one file; and the files that it cannot see into. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/base/digest.h"

/* One file that has a credential. */
struct key_hit {
    const char *path;   /* it goes on into an archive; in history, it is that of the working tree */
    const char *commit; /* "" unless it is in history, and a commit has it */
    const char *what;
    bool is_secret;
};

void key_hit_encode(const struct key_hit *hit, struct buffer *bytes);
/* Points into the bytes. */
struct key_hit key_hit_decode(struct cursor *bytes);

/* A file in which the search cannot see all from its own bytes. */
enum holder_kind { HOLDS_NOTHING, HOLDS_ARCHIVE, HOLDS_PACK, HOLDS_LOOSE_OBJECT };

struct key_holder {
    enum holder_kind kind;
    char *path;     /* within the input */
    char *location; /* on the host */
    struct digest digest;
};

struct key_holders {
    struct key_holder *items;
    size_t count;
};

/* By the magic number in a file's first bytes. */
enum holder_kind holder_kind_of(const char *path, const void *head, size_t size);
void key_holders_add(struct key_holders *holders, enum holder_kind kind, const char *path,
                     const char *location, const struct digest *digest);
void key_holders_free(struct key_holders *holders);
