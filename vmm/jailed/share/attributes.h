/* What stat says of a file, as the guest is told it. */
#pragma once

#include <linux/fuse.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "jailed/share/nodes.h"
#include "jailed/share/place.h"

/* Gives the place a node. */
int describe_entry(struct place *place, struct fuse_entry_out *entry);

/* Whether the guest may still remember another state of the file than this one. */
bool is_remembered_otherwise(const struct node *node, const struct stat *status);
/* Whether that is so for any file. */
bool any_is_remembered_otherwise(void);
