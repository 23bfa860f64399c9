/* A sandbox at one instant: its frozen machine, its disks, and what Cordon knows of them. One that
 * comes from a file is not trusted. It holds nothing that a policy grants. */
#pragma once

#include "lib/formats/image.h"
#include "lib/formats/packed_input.h"

enum snapshot_part {
    PART_MACHINE,
    PART_SCRATCH,
    PART_INPUTS,
    PART_IMAGE,
    PART_MODULES,
    PART_COUNT
};
enum { SNAPSHOT_DESCRIPTION_MAX = 256 * 1024 * 1024 };

struct snapshot {
    char *run_id;             /* of the sandbox that it was taken of, */
    struct digest audit_hash; /* and that log's last record by then */
    uint32_t cpus;
    uint64_t memory;
    uint64_t disk;
    bool has_network; /* a device, that is */
    char *kernel_release;
    struct digest kernel_digest;
    char *image_name;
    struct image image; /* without its descriptor */
    struct packed_input *inputs;
    size_t input_count;
    bool is_as_is;                /* a tripwire froze it, with no word to its agent */
    json_t *history;              /* what it had read, counted and closed; any JSON at all */
    bool has_users_linux;         /* only then does the description go on, with: */
    struct digest modules_digest; /* "" if it has none */

    int parts[PART_COUNT]; /* open only for reading; PART_INPUTS and PART_MODULES may be -1 */
    char *path;            /* of the file that it was read from; NULL for a fork */
    struct digest digest;  /* of that file */
};

#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_free)))
#define NO_SNAPSHOT ((struct snapshot){.image.fd = -1, .parts = {-1, -1, -1, -1, -1}})

/* The description is all that comes before `parts`. */
void snapshot_encode(const struct snapshot *snapshot, struct buffer *description);
bool snapshot_decode(struct cursor *description, struct snapshot *snapshot);
bool snapshot_has_part(const struct snapshot *snapshot, enum snapshot_part part);
void snapshot_free(struct snapshot *snapshot);
