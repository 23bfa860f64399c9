/* Reading the image store, whose format docs/images.md gives. Readers take no lock: a record
 * appears whole, after its blob, and a blob never changes. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

enum { STORE_FORMAT = 1 };

/* The store's folder, which need not exist. NULL on failure. */
char *store_place(struct error *error);
char *store_record_path(const char *store, const char *name);
/* The path of the record that a name stands for, however either is spelled (name.h). */
char *store_find_record(const char *store, const char *name);
char *store_blob_path(const char *store, const json_t *record);

/* Returns a name's record, and opens its blob. On failure NULL, and errno is ENOENT only if the
 * store has no such name. */
json_t *store_open(const char *store, const char *name, int *blob, struct error *error);
/* Fails if the blob is missing, or is not of the recorded size. */
bool store_open_blob(const char *store, const json_t *record, int *blob, struct error *error);

/* Appends to an array every record that can be read, and fails if there is one that cannot. */
bool store_list(const char *store, json_t *records, struct error *error);
