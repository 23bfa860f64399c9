/* Reading a stored image back: as the base of a build, or to export it. */
#pragma once

#include "lib/protocol/import_entry.h"

struct unsquasher;

/* Gets each entry of the image at IMPORT_FD_BASE, a folder before its content. */
typedef bool unsquash_visitor(struct unsquasher *, const struct layer_entry *, void *context);
bool unsquash(unsquash_visitor *visit, void *context, struct error *error);

/* The next bytes of the plain file at hand, valid until the next call. 0 at its end; -1 on failure.
 */
ssize_t unsquash_read(struct unsquasher *unsquasher, const void **bytes);
/* Before the jail is sealed, if the job has a stored image. */
bool unsquash_open(struct error *error);
