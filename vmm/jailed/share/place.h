/* Where a request acts: one name in one open folder.
 *
 * This is the only code that turns what a guest says into a file of the host's. The folder is
 * opened from the share's top, through no symlink and never upwards, and the name is a single part.
 * So the path that the guards judge is the path that was walked. As everywhere in this helper, a
 * function that returns an int gives 0 or an errno. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "jailed/share/nodes.h"
#include "jailed/share/shares.h"

/* A guest's own paths are shorter than PATH_MAX, but it may start them in a deep folder. */
enum { PLACE_PATH_MAX = 4 * PATH_MAX };

struct place {
    struct share *share;
    uint64_t parent;
    int folder;       /* for a file that is open and has lost its name, that file, */
    const char *name; /* and then this is "" */
    char *path;       /* from the share's top, which is itself "" */
    bool exists;
    struct stat status;
    struct node *node; /* NULL unless the guest knows the file */
};

#define PLACE(name) __attribute__((cleanup(place_close))) struct place name = {.folder = -1}
#define AS_IT_IS (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)

/* ESTALE if the node is no longer there. The guest's kernel then looks its path up again. */
int place_of_node(struct place *place, uint64_t id);
/* The name need not exist, but must outlive the place. ENOENT if it is one that is hidden. */
int place_of_name(struct place *place, uint64_t parent, const char *name);
/* The same in a folder that is open already, at `path`. */
int place_within(struct place *place, struct share *share, uint64_t parent, int folder,
                 const char *path, const char *name);
int place_of_top(struct place *place, struct share *share);

/* After a change. */
int place_look_again(struct place *place);
/* Gives it a node. */
int place_adopt(struct place *place);
/* A plain file or a folder only. -1 with errno. */
int place_open(const struct place *place, int flags);
void place_close(struct place *place);

/* A new string; or NULL if it has lost its way to the top. */
char *path_of_node(const struct node *node);
/* Whether the guest is not to know of it. */
bool path_is_hidden(const struct share *share, const char *path, bool is_folder);

/* One that no file on another of the host's file systems has. */
uint64_t inode_for_guest(dev_t device, ino_t inode);

static inline int error_of(ssize_t result)
{
    return result < 0 ? errno : 0;
}
