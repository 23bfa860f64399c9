/* Searches an input's files for credentials, as their bytes go by. No value is ever kept. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "lib/keys/hits.h"

enum {
    KEY_SEARCH_BLOCK = 256 * 1024,
    KEY_SECRET_MOST = 16384, /* what is kept of one block for the next */
};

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

/* Its `what` is NULL if the search found nothing. */
struct key_hit key_hit_of(const struct key_search *search, const char *path);
