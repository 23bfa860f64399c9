/* Searches an input's files for credentials, as their bytes go by. No value is ever kept. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/digest.h"

enum {
    KEY_SEARCH_BLOCK = 256 * 1024,
    KEY_FILES_MAX = 100,     /* that are named, of the allowed and of the refused */
    KEY_SECRET_MOST = 16384, /* what is kept of one block for the next */
};

/* A file in which the search cannot see all from its own bytes. */
enum holder_kind { HOLDS_NOTHING, HOLDS_ARCHIVE, HOLDS_PACK, HOLDS_LOOSE_OBJECT };

/* Of one file. They share one window, so only one is under way at a time. */
struct key_search {
    const char *path;                  /* with a slash before each name */
    const struct string_list *secrets; /* the values of the policy's; or NULL */
    const char *what;                  /* the first credential in it; or NULL */
    enum holder_kind holds;
    bool has_secret;
    bool is_past_head;
};

/* Where the next block of a file is to be put. All but its last have KEY_SEARCH_BLOCK bytes. */
uint8_t *key_search_block(void);
void key_search_take(struct key_search *search, size_t size, bool is_last);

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

void key_holders_add(struct key_holders *holders, enum holder_kind kind, const char *path,
                     const char *location, const struct digest *digest);
void key_holders_free(struct key_holders *holders);

/* One file that has a credential. */
struct key_hit {
    const char *path;   /* it goes on into an archive; in history, it is that of the working tree */
    const char *commit; /* "" unless it is in history, and a commit has it */
    const char *what;
    bool is_secret;
};

/* Its `what` is NULL if the search found nothing. */
struct key_hit key_hit_of(const struct key_search *search, const char *path);
void key_hit_encode(const struct key_hit *hit, struct buffer *bytes);
/* Points into the bytes. */
struct key_hit key_hit_decode(struct cursor *bytes);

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
void key_findings_free(struct key_findings *findings);
