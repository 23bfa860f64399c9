/* What the writer and the reader of a snapshot's file share. docs/snapshots.md has the format. */
#pragma once

#include "lib/formats/snapshot.h"
#include "lib/protocol/sparse.h"

#define SNAPSHOT_MAGIC "cordon snapshot\n"

/* The second has a fifth part. It is written only for a user's Linux kernel. */
enum { SNAPSHOT_FIRST_FORMAT = 1, SNAPSHOT_FORMAT = 2 };

static inline size_t snapshot_part_count(uint32_t format)
{
    return format == SNAPSHOT_FIRST_FORMAT ? PART_MODULES : PART_COUNT;
}

struct hashed_file {
    struct byte_stream stream;
    int fd;
    struct hasher hasher;
};

static inline struct digest digest_so_far(const struct hashed_file *file)
{
    struct hasher copy = file->hasher;
    return hasher_finish(&copy);
}

/* The descriptors that cordon-restore starts with. It writes the description, as it has understood
 * it, and gives a verdict. A byte then says whether the host has the image. It fills the parts, and
 * gives another verdict, and the file's digest. */
enum { RESTORE_FD_FILE = 4, RESTORE_FD_DESCRIPTION, RESTORE_FD_FIRST_PART };
