/* Reads a snapshot's file, which anyone may have written. */
#pragma once

#include "lib/formats/snapshot.h"
#include "lib/formats/snapshot_file.h"

struct unpacking {
    struct hashed_file file;
    struct snapshot snapshot; /* its description, and in the end its digest */
    uint64_t sizes[PART_COUNT];
};

bool unpacking_read_head(struct unpacking *unpacking, int file, struct error *error);
/* Into empty files. The image is only checked if its file is -1. */
bool unpacking_read_parts(struct unpacking *unpacking, const int files[PART_COUNT],
                          struct error *error);
