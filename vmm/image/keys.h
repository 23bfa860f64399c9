/* Searches an input's files for credentials, as their bytes go by. No value is ever kept. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/heap.h"

enum {
    KEY_SEARCH_BLOCK = 256 * 1024,
    KEY_FILES_MAX = 100,     /* that are named, of the allowed and of the refused */
    KEY_SECRET_LEAST = 8,    /* a shorter value turns up in ordinary words by chance */
    KEY_SECRET_MOST = 16384, /* what is kept of one block for the next */
};

/* Of one file. They share one window, so only one is under way at a time. */
struct key_search {
    const char *path;                  /* on the host */
    const struct string_list *secrets; /* the values of the policy's; or NULL */
    const char *what;                  /* the first credential in it; or NULL */
    bool has_secret;
    bool is_past_head;
};

/* Where the next block of a file is to be put. All but its last have KEY_SEARCH_BLOCK bytes. */
uint8_t *key_search_block(void);
void key_search_take(struct key_search *search, size_t size, bool is_last);
bool secrets_are_in(const struct string_list *secrets, const void *bytes, size_t size);

struct key_file {
    char *path; /* within the input */
    const char *what;
    enum key_verdict { KEY_ALLOWED, KEY_REFUSED, KEY_IS_SECRET } verdict;
};

struct key_findings {
    bool searched; /* a snapshot's inputs are not */
    bool is_one_file;
    struct key_file *files;
    size_t count;
    uint64_t allowed, refused;
};

/* Notes a file, if the search found anything in it. */
void key_findings_add(struct key_findings *findings, const struct key_search *search,
                      const char *path, bool is_allowed);
/* Fails if any file is refused, with the lines that would mend that. */
bool key_findings_check(const struct key_findings *findings, struct error *error);
json_t *key_findings_json(const struct key_findings *findings);
void key_findings_free(struct key_findings *findings);
