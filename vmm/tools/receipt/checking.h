/* What a verifier may ask of a receipt, beyond its signature. */
#pragma once

#include <jansson.h>

#include "lib/base/digest.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"

bool requirement_is_known(const char *name, struct error *error);

/* Adds to `faults` a sentence for each requirement that the statement does not meet. */
void statement_check(const json_t *statement, const struct string_list *requirements,
                     json_t *faults);

/* Of a file, or of a folder as an output is hashed. */
bool subject_digest(const char *path, struct digest *digest, struct error *error);
bool statement_has_subject(const json_t *statement, const struct digest *digest);

/* Adds a file, or every *.intoto.jsonl beneath a folder. */
bool receipts_find(const char *path, struct string_list *paths, struct error *error);
