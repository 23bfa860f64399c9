/* The files that the guest knows of, and those that it has open.
 *
 * A node holds no descriptor. It has a parent and a name, and is found from the share's top anew
 * for each request (place.h). So a folder that the host moves out of the share is out of reach at
 * once. An id is never used twice, not even by the server of a restored guest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "jailed/share/shares.h"

enum { NODES_MAX = 4 << 20, HANDLES_MAX = 1 << 16 };

struct node {
    uint64_t id;
    struct share *share;
    dev_t device;
    ino_t inode;
    mode_t kind;
    uint64_t parent; /* 0 for a share's top */
    char *name;      /* the one by which it was last found; NULL once it has none left */
    unsigned handle_count;

    /* Each of these is the file's stamp at some moment, and holds only while that is unchanged. */
    uint64_t vetted, read, pinned;
    bool is_withheld; /* by that vetting */
    bool is_cached;   /* the guest has no older content than was vetted */
    bool is_hidden;   /* by that pin, which otherwise makes it read-only under any name */

    struct {
        int64_t at;
        uint64_t state;
    } told; /* to the guest, which remembers it for a while */
    struct {
        bool is_set;
        uid_t uid;
        gid_t gid;
        int64_t born; /* of the file that it was set on, as an inode's number is used again */
    } owner;
};

/* It differs after any change to the file. */
uint64_t stamp_of(const struct stat *status);
/* It differs after those changes that a program would notice in what stat says. */
uint64_t state_of(const struct stat *status);

/* Each is NULL if there is none. */
struct node *node_by_id(uint64_t id);
struct node *node_by_status(const struct share *share, const struct stat *status);
/* For going through all, from a `*position` of 0. */
struct node *node_next(size_t *position);

/* Finds or makes the node, which has this name from now on. NULL if there are too many. */
struct node *node_adopt(struct share *share, uint64_t parent, const char *name,
                        const struct stat *status);
/* The guest itself has changed the file, so what was known of it still holds. */
void node_note_change(struct node *node, const struct stat *before, const struct stat *after);
/* Its last name is gone. It lasts while it is open. */
void node_unlink(struct node *node);
void nodes_drop_share(const struct share *share);

struct handle {
    uint64_t id;
    int fd;
    struct node *node;
    bool is_writable;
};

/* Takes `fd`. NULL if there are too many. It is valid until the next one is opened. */
struct handle *handle_open(struct node *node, int fd, bool is_writable);
struct handle *handle_by_id(uint64_t id);
/* One that can write, if there is such a one. */
struct handle *handle_of(const struct node *node);
void handle_close(struct handle *handle);
