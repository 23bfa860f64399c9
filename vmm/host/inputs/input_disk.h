/* Copies host files onto the read-only disk that carries a sandbox's inputs. Each byte is read
 * once, for the disk, the hash and the search for credentials alike, so those two are of exactly
 * what the guest gets. */
#pragma once

#include "host/inputs/source.h"
#include "lib/base/error.h"
#include "lib/formats/erofs.h"
#include "lib/formats/packed_input.h"

/* Adds the next input. No symlink is followed. It fails on a credential with no `allow`. */
bool input_disk_add(struct erofs_writer *disk, uint32_t index, const struct input_source *source,
                    struct packed_input *packed, struct error *error);
/* Reads the same files, only to search them. */
bool input_search(const struct input_source *source, struct packed_input *packed,
                  struct error *error);
