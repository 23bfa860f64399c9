/* Reading the image store, whose format docs/images.md gives. Readers take no lock: a record
 * appears whole, after its blob, and a blob never changes. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"

/* A record has the later format only if its blob is stored in pieces. */
enum { STORE_FORMAT = 1, STORE_FORMAT_IN_PIECES = 2 };

/* After a blob's hash. The last follows the whole name of a file of one of the first three kinds.
 */
#define WHOLE_SUFFIX ".squashfs"
#define WHOLE_LAYER_SUFFIX ".layer"
#define PARTIAL_SUFFIX ".partial"
#define PIECES_SUFFIX ".pieces"
#define ANCHORS_SUFFIX ".anchors"

/* The store's folder, which need not exist. NULL on failure. */
char *store_place(struct error *error);
char *store_record_path(const char *store, const char *name);
/* The path of the record that a name stands for, however either is spelled (name.h). */
char *store_find_record(const char *store, const char *name);
char *store_blob_path(const char *store, const json_t *record);

/* Returns a name's record, and opens its blob. On failure NULL, and errno is ENOENT only if the
 * store has no such name. */
json_t *store_open(const char *store, const char *name, int *blob, struct error *error);
/* Adds the names of the files that a blob's pieces are in, and the table of those. */
bool store_read_pieces(const char *store, const json_t *record, struct string_list *files,
                       struct buffer *pieces);
/* Gives a file or a bundle (mosaic.h). Fails if the blob is missing, or is not of the recorded
 * size. */
bool store_open_blob(const char *store, const json_t *record, int *blob, struct error *error);

/* The same for one of a record's `layers`, but only if its bytes have its hash; else -1. */
int store_open_sound_blob(const char *store, const json_t *record);

/* Appends to an array every record that can be read, and fails if there is one that cannot. */
bool store_list(const char *store, json_t *records, struct error *error);
