/* A DSSE envelope around an in-toto statement. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"
#include "lib/formats/signature.h"

json_t *envelope_seal(const json_t *statement, const uint8_t seed[SIGNING_SEED_SIZE]);

/* The statement in a file, if this key signed it; else NULL. Nothing of it is parsed before that.
 */
json_t *envelope_open(const char *path, const struct public_key *key, struct error *error);
