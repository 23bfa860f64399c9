/* What the host's side and cordon-share say to each other. Both come from one build.
 *
 *   guest --virtio-fs-- monitor --a FUSE message in each packet-- cordon-share --events--
 * supervisor
 *
 * One helper serves all of a sandbox's shares. It can open nothing of the host's: each folder is
 * mounted into its otherwise empty root from outside, under the share's key. The guest finds each
 * at the top of one file system, under the same key. */
#pragma once

#include <limits.h>

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/base/digest.h"
#include "lib/base/heap.h"

#define SHARES_FOLDER "/shares" /* in the helper's root */

enum {
    SHARE_FD_REQUESTS = 4, /* a packet socket to the monitor */
    SHARE_KEY_SIZE = 20,
    SERVED_SHARES_MAX = 256, /* at once; a pod has each container's root and binds */
};

struct share_job {
    bool may_write;
    bool has_attributes; /* extended ones, which cost a request for many a file */
};

/* A secret's value, in a form from which it can be recognised but not recovered. */
struct secret_mark {
    uint32_t length;
    uint16_t rolled;
    struct digest digest;
};

/* Its paths start at the share's top, with a slash. */
struct share_settings {
    char key[SHARE_KEY_SIZE];
    char *from;
    bool is_writable;
    bool is_guarded;     /* the host's tools work there; an engine's own storage is not so */
    bool keeps_owners;   /* else all is the host user's, and only the guest sees other owners */
    bool keeps_setuid;   /* a container's root that no other user of the host can reach */
    int64_t searched_at; /* what has changed since is searched for credentials; 0 if nothing is */
    uint64_t size_limit, entry_limit;
    struct string_list exclude, allow, protect, unprotect;
    struct string_list hidden;  /* Cordon's own files */
    struct string_list trusted; /* those that decide what a later run may do */
    struct secret_mark *secrets;
    size_t secret_count;
};

void share_settings_encode(const struct share_settings *settings, struct buffer *to);
bool share_settings_decode(struct cursor from, struct share_settings *settings);
void share_settings_free(struct share_settings *settings);

struct secret_mark secret_mark_of(const char *value);
bool secret_mark_is_in(const struct secret_mark *mark, const uint8_t *bytes, size_t size);

struct share_order {
    enum {
        SHARE_ADD,    /* it is mounted by now; a file with its settings comes with this */
        SHARE_WATCH,  /* from now on, ask before each file is read */
        SHARE_GO_ON,  /* the answer to SHARE_READ */
        SHARE_IGNORE, /* the same, and ask no more */
        SHARE_REMOVE, /* answered by SHARE_TOTALS */
    } kind;
    char key[SHARE_KEY_SIZE];
};

enum share_refusal {
    REFUSED_PROTECTED,
    REFUSED_CREDENTIAL,
    REFUSED_SETUID,
    REFUSED_DEVICE,
    REFUSED_SIZE,
    REFUSED_ENTRIES,
    REFUSAL_COUNT,
};

/* The helper's first message is a verdict. These follow, and it sends them blocking. */
struct share_event {
    uint32_t kind;
    uint32_t refusal;
    uint64_t written, made, removed; /* bytes, and entries */
    char key[SHARE_KEY_SIZE];
    char path[PATH_MAX];
};
enum share_event_kind { SHARE_READ, SHARE_REFUSED, SHARE_TOTALS };
