/* A decoy file on the input disk. To the guest and to a snapshot, it is an input of one file. */
#pragma once

#include "lib/base/heap.h"
#include "lib/formats/erofs.h"
#include "lib/formats/packed_input.h"

/* Sets `packed`, whose name and path the caller has given. With no lines, some are made up. Leaves
 * the cause of a failure in errno. */
bool canary_pack(struct erofs_writer *disk, uint32_t index, const struct string_list *lines,
                 struct packed_input *packed);

/* Writes it again, with new made-up lines, at the offset that it has on a disk which was kept. */
bool canary_renew(int file, const struct string_list *lines, struct packed_input *packed);
