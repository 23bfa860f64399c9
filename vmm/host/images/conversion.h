/* Running cordon-import, and storing what it makes. */
#pragma once

#include "host/images/importer.h"
#include "lib/base/digest.h"

struct source {
    int file;        /* an archive, or the folder's listing */
    int folder;      /* -1 for an archive */
    int base;        /* a stored image that its layers go on top of, or -1; not its to close */
    const char *ref; /* NULL unless the user chose one of several images */
};

/* Leaves the blob in the work folder, and completes the import's record. */
bool conversion_run(struct import *import, const struct source *source, struct error *error);

/* Writes `base` as an archive. `file` has its `config` object, and `ref` is its name. */
bool conversion_export(struct import *import, const struct source *source, int output,
                       struct error *error);
