/* The ways into the store. Each leaves the stored record in the import. */
#pragma once

#include "host/images/import.h"
#include "lib/base/heap.h"

/* An archive, a folder, or "-" for an archive on stdin. `ref` may be NULL. */
bool import_from_path(struct import *import, const char *path, const char *ref,
                      struct error *error);

/* From a registry, through skopeo. */
bool import_from_registry(struct import *import, struct error *error);

struct build_options {
    const char *engine, *file, *target; /* each may be NULL */
    struct string_list arguments;
    bool no_cache;
};

/* A new string: the real path of a folder. NULL on failure. */
char *build_context_path(const char *folder, struct error *error);
/* From a Dockerfile, on the host, through the engine that the options name. */
bool import_from_build(struct import *import, const char *folder,
                       const struct build_options *options, struct error *error);

/* What those share. */

/* Begins the record. `identity` stands for all of the source's content: if a stored image has the
 * same, that one gets the new name too, and `*found` is set. */
bool import_identify(struct import *import, const char *source, const char *identity, bool *found,
                     struct error *error);
/* Stores what a tool has left in the work folder, on top of the image `base` unless that is -1. */
bool import_from_work_folder(struct import *import, const char *name, int base,
                             struct error *error);
