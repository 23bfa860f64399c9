/* Copies host files onto the read-only disk that carries a sandbox's inputs. Each byte is read
 * once, for the disk, the hash and the search for credentials alike, so those two are of exactly
 * what the guest gets. */
#pragma once

#include "base/digest.h"
#include "image/erofs.h"
#include "image/extents.h"
#include "image/keys.h"
#include "jail/spawn.h"
#include "protocol/keys.h"

struct input_source {
    const char *from; /* a resolved path */
    const char *name; /* in the guest, should `from` be a file */
    const struct string_list *exclude;
    const struct string_list *allow;
    const struct string_list *reserved; /* resolved paths of Cordon's own, which stay out */
    bool (*interrupted)(void);
    const struct string_list *secrets; /* their values, which no file may hold; or NULL */
    enum git_history history;

    /* These take a jailed helper: see search/inputs.h. */
    struct waivers waivers;
    bool (*search_holders)(const struct key_holders *, const struct input_source *,
                           struct key_findings *, struct error *);
    /* From git's folder: one with all that takes the place of its history. -1 on failure. */
    int (*trim_history)(const struct input_source *, int repository, struct error *);
};

struct packed_input {
    char *name;
    char *path; /* in the guest */
    struct extent_map map;
    struct digest digest;

    uint64_t bytes;
    uint64_t excluded;                /* by a pattern, or as reserved */
    uint64_t skipped;                 /* devices, pipes and sockets */
    struct string_list skipped_paths; /* the first of them */
    struct string_list withheld;      /* the marks of the paths that were excluded */
    struct string_list idle_patterns; /* each `exclude` that matched nothing */
    struct key_findings keys;
};

/* Adds the next input. No symlink is followed. It fails on a credential with no `allow`. */
bool input_disk_add(struct erofs_writer *disk, uint32_t index, const struct input_source *source,
                    struct packed_input *packed, struct error *error);
/* Reads the same files, only to search them. */
bool input_search(const struct input_source *source, struct packed_input *packed,
                  struct error *error);
void packed_input_free(struct packed_input *packed);
