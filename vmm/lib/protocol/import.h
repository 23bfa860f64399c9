/* What `cordon` and cordon-import say to each other. Both come from one build.
 *
 * The helper can open nothing. It gets an archive as a descriptor, and a folder as a listing; the
 * files of a folder it borrows one by one. What it makes is data for a guest: the supervisor hashes
 * that itself, and believes nothing of the helper's that could affect another image.
 *
 * So a large layer, which is kept for later images, is converted by a helper of its own. That one
 * gets a copy of the layer's bytes and nothing else, and its result is known by their hash. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "lib/base/digest.h"
#include "lib/base/error.h"
#include "lib/base/version.h"

/* docs/images.md states these. Each but the last two counts all of an image's layers together. */
#define IMPORT_BYTES_MAX (UINT64_C(128) << 30)
enum {
    IMPORT_ENTRIES_MAX = 4000000,
    IMPORT_METADATA_MAX = 512 << 20, /* paths, links' targets and extended attributes */
    IMPORT_LAYERS_MAX = 256,
    IMPORT_DEPTH_MAX = 512,
    IMPORT_SETTINGS_MAX = 256 << 10,
};

/* A smaller layer is not worth a process, or a place in the store. */
enum { IMPORT_LARGE_LAYER = 1 << 20 };

/* Another version may convert the same source better, and this counts such changes within one. */
#define IMPORT_CONVERSION CORDON_VERSION " 3"

/* The descriptors that the helper starts with, beside those of lib/jail/spawn.h. */
enum {
    IMPORT_FD_SOURCE = 4, /* a file: an archive, or a folder's entries as entry.h encodes them */
    IMPORT_FD_SPOOL,      /* an empty file, for what is decompressed */
    IMPORT_FD_IMAGE,      /* an empty file, for the SquashFS */
    IMPORT_FD_SETTINGS, /* an empty file, for ENV, ENTRYPOINT, CMD, SHELL and ONBUILD as lists, and
                         * then USER and WORKDIR as strings; then HEALTHCHECK's test as a list, and
                         * its interval, timeout and start period in ms and its retries as u32 */
    IMPORT_FD_BASE,     /* a stored image, if the job has one */
};

struct import_job {
    bool is_folder;
    bool has_base;
    bool is_export; /* of the base, as `ref`: the source is its config, and the image an archive */
    bool is_layer;  /* the source is one layer, whose hash is `ref`, and the image its conversion */
    uint64_t source_size;
    char ref[512]; /* which of several images to take; may be empty */
};

struct large_layer {
    uint32_t number, count; /* among all of the image's */
    bool is_spooled;
    uint64_t offset, size;
    struct digest digest; /* empty if nothing says what it should be */
};

/* From the helper. A packet ends with the NUL of its text. */
struct import_message {
    enum {
        IMPORT_PROGRESS,   /* the text names the step */
        IMPORT_BORROW,     /* the text is a listed path; one byte answers, with the descriptor */
        IMPORT_CONVERT,    /* a large layer; in a folder, the text is its path. Nothing answers. */
        IMPORT_TAKE_LAYER, /* the next of those; one byte answers, with its conversion's bundle */
        IMPORT_FAILED,     /* the text is the error */
        IMPORT_DONE,
    } kind;
    uint64_t done, total;
    struct large_layer layer;
    char text[PATH_MAX];
};

/* Fails with the cause in errno, and the remedy for a full disk. */
static inline bool store_cannot_write(struct error *error)
{
    bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    error_set_errno(error, "cannot write to the image store");
    return full ? fail_remedy(error, "make room, as with `cordon image rm`, or set CORDON_HOME to "
                                     "a folder on a larger disk")
                : fail_remedy(error, "set CORDON_HOME to a folder that you can write to");
}

/* Fails unless `expected` is NULL or the same. */
static inline bool digest_check(const struct digest *actual, const struct digest *expected,
                                struct error *error)
{
    return !expected || strcmp(actual->hex, expected->hex) == 0 ||
           fail(error, "it has the wrong digest: sha256:%s, not sha256:%.64s; get or make it again",
                actual->hex, expected->hex);
}
