/* What `cordon` and cordon-keys say to each other. That helper opens what the search of an input's
 * own bytes cannot see into: archives, and git's objects. It also trims a repository's history. */
#pragma once

#include <stdbool.h>

enum git_history { HISTORY_ALL, HISTORY_PAST, HISTORY_NONE };

static inline const char *git_history_name(enum git_history kind)
{
    return (const char *[]){"all", "past", "none"}[kind];
}

enum {
    KEYS_FD_PAGE = 4, /* a file that has each request, and then its answer */
    KEYS_FD_FOLDER,   /* what it may read: a folder of objects, or to trim, git's own; or closed */
    KEYS_FD_TRIMMED,  /* an empty folder for what is left of that; or closed */
};

struct keys_job {
    bool has_folder, trims;
};

/* A message on the control socket is a u64, the length of what is on the page. A request there is
 * its kind as u32, the secrets' values, and then: */
enum keys_request {
    KEYS_ARCHIVE, /* the file's name; the message has its descriptor */
    KEYS_PACK,    /* likewise; it lies in the folder's pack/ */
    KEYS_LOOSE,   /* the ids of the folder's loose objects */
    KEYS_TRIM,    /* an enum git_history, as u32 */
};

/* An answer is a string that says why it failed. If that is empty, the hits follow
 * (lib/keys/search.h).
 */
enum { KEYS_ANSWER_MAX = 16 << 20 };
