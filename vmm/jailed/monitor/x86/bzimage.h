/* Loads a bzImage, which is not trusted. It decompresses itself, in the guest. */
#pragma once

#include <asm/bootparam.h>

#include "jailed/monitor/loader.h"

/* False if the file is something else. */
bool bzimage_read_header(int file, struct setup_header *header);
bool bzimage_load(const struct guest_memory *memory, int file, const struct setup_header *header,
                  struct loaded_kernel *kernel, struct error *error);
