/* Starting cordon-import, hearing from it, and hashing what it gets and makes. */
#pragma once

#include "host/images/import.h"
#include "lib/jail/helper.h"
#include "lib/protocol/import.h"

#define IMPORTER "cordon-import"

/* `fds` are the descriptors from IMPORT_FD_SOURCE on. */
bool importer_start(const struct import *import, struct helper *helper,
                    const struct import_job *job, const int *fds, size_t count,
                    struct error *error);

/* Waits for its next message. Fails if it has died, or says that it has failed. */
bool importer_hear(struct import *import, struct helper *helper, struct import_message *message,
                   struct error *error);

struct stretch {
    int file; /* or a bundle (mosaic.h) */
    uint64_t offset, size;
};

struct stretch whole_file(int file);

/* Hashes it as a step of the import; or with no `step`, unseen. Unless `copy` is -1, that file gets
 * the bytes that were hashed. */
bool import_hash_stretch(struct import *import, struct stretch stretch, const char *step, int copy,
                         struct digest *digest, struct error *error);

bool import_hash(struct import *import, int file, const char *step, struct digest *digest,
                 struct error *error);

/* A file with no name on the store's disk; or -1. */
int import_scratch_file(const struct import *import, struct error *error);
