/* A decoy file on the input disk. To the guest and to a snapshot, it is an input of one file. */
#pragma once

#include "image/input_disk.h"

/* It is among the inputs under this and its name, which no input's name can be. */
#define CANARY_PREFIX "canary:"

/* Sets `packed`, whose name and path the caller has given. With no lines, some are made up. Leaves
 * the cause of a failure in errno. */
bool canary_pack(struct erofs_writer *disk, uint32_t index, const struct string_list *lines,
                 struct packed_input *packed);
/* The canary's name; NULL for an input. */
const char *canary_name_of(const struct packed_input *packed);
