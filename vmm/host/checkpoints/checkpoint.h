/* Checkpoints in the store; docs/snapshots.md has the format. A writer holds a shared lock on the
 * store and a remover an exclusive one. A checkpoint's file appears whole, after its layers. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/formats/snapshot.h"

/* A checkpoint whose tag begins with this is not kept for long once its sandbox has ended. */
enum { PASSING_TAG_MARK = '_' };

bool checkpoint_check_tag(const char *tag, struct error *error);

/* The members of a group that were saved together have the same `moment`. */
bool checkpoint_write(const struct snapshot *snapshot, const char *name, const char *tag,
                      const char *moment, struct error *error);
/* `moment` may be NULL; else it gets a new string. */
bool checkpoint_read(struct snapshot *snapshot, const char *name, const char *tag, char **moment,
                     struct error *error);

/* Fails if that tag is of another run than this one, which had the same name. */
bool checkpoint_may_replace(const char *name, const char *tag, const char *run_id,
                            struct error *error);

/* With no name, the names that have any. */
void checkpoints_list(const char *name, struct string_list *tags);

/* With no tag, all of that name's. */
bool checkpoint_remove(const char *name, const char *tag, struct error *error);

/* Of the sandboxes that have ended, removes all checkpoints, or only those that were to last as
 * long as they did. Then it sweeps. */
bool checkpoints_prune(bool all, struct error *error);
/* Removes the layers that no checkpoint has. */
bool checkpoints_sweep(struct error *error);

/* Splits NAME:TAG into new strings. With no colon, `*tag` is NULL. */
char *checkpoint_split(const char *reference, char **tag);
