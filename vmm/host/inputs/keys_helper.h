/* Runs cordon-keys, and keeps what it has answered. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/digest.h"
#include "lib/jail/helper.h"

struct keys_helper {
    struct waivers waivers;
    int folder, trimmed;   /* the caller's; -1 for none */
    struct helper process; /* is started by the first request */
    int page;
};

#define KEYS_HELPER(name, its_waivers) \
    __attribute__((cleanup(keys_helper_end))) struct keys_helper name = {its_waivers, -1, -1, \
                                                                         NO_HELPER, -1}

/* `file` goes with the request, unless it is -1. */
bool keys_helper_ask(struct keys_helper *helper, const struct buffer *request, int file,
                     struct buffer *hits, struct error *error);
void keys_helper_end(struct keys_helper *helper);

/* The cache's folder for its answers, and for trimmed histories. -1 on failure. */
int keys_cache_open(struct error *error);
/* Begins the name of an entry there. It covers the helper itself, and so the rules of the search.
 */
struct hasher keys_cache_name_start(void);
/* Drops what has not been used for two weeks. Opening an entry does not count; this does: */
void keys_cache_expire(int cache);
void keys_cache_touch(int cache, const struct digest *name);
bool keys_cache_remove_all(struct error *error);
