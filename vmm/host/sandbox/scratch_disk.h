#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/* An empty ext4 file system in a sparse file that has no name, so that it goes when its last
 * descriptor does, however Cordon ends. -1 on failure. */
int scratch_disk_make(uint64_t size, struct error *error);

/* A file with no name, beside those disks. -1 on failure. */
int scratch_file_make(struct error *error);
