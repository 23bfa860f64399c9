/* The modules of a user's own kernel; see lib/protocol/modules.h. With none, each of these does
 * nothing.
 */
#pragma once

#include "lib/base/error.h"

bool modules_load_first(struct error *error);
/* Before the root is switched: parts the image's disk in two, and changes `*disk` to the image's
 * part. */
bool modules_part_disk(const char **disk, struct error *error);
/* Then, once the writable disk is at /scratch. */
bool modules_prepare_tree(struct error *error);
/* In the new root: puts the tree in /lib/modules, and has the kernel load from it on demand. */
bool modules_offer_tree(struct error *error);
