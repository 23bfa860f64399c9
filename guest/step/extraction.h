/* Writing an archive's entries as files. Symlinks on the way are followed, as COPY wants; the
 * process's root keeps them within the stage. */
#pragma once

#include <archive.h>

#include "lib/base/error.h"

struct extraction {
    struct archive *from, *to;
    void *context;
    struct error *error;
};

/* Calls `take` for each entry, which may change it and then write it. Frees the reader. */
bool extract(struct archive *from, bool (*take)(struct extraction *, struct archive_entry *),
             void *context, struct error *error);
bool extraction_write(struct extraction *extraction, struct archive_entry *entry);
