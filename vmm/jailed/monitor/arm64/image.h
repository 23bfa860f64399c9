/* Linux's Image for arm64. Nothing here needs that CPU, so it is tested on any. */
#pragma once

#include "jailed/monitor/loader.h"

/* Loads an uncompressed one at its own offset from `base`. The file is not trusted. */
bool load_image(const struct guest_memory *memory, int file, struct guest_address base,
                struct loaded_kernel *kernel, struct error *error);
