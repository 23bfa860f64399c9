/* Keeps from the guest a file that looks like a credential, and that the search at the start has
 * not seen as it is now. What the guest itself has written is not searched. */
#pragma once

#include <stdint.h>

#include "jailed/share/nodes.h"
#include "jailed/share/place.h"

/* Whether the guest may open the file, or give it another name. */
int vet_file(struct place *place);

/* Whether it may have these bytes of a file that is open, which have been read already. */
int vet_read(const struct handle *handle, uint64_t offset, uint64_t size);
