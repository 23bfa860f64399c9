/* The key that signs this user's logs and receipts, and others' public keys, as PEM files. */
#pragma once

#include "lib/base/error.h"
#include "lib/formats/signature.h"

/* From the state folder. If there is none, one is made. */
bool signing_key_obtain(uint8_t seed[SIGNING_SEED_SIZE], struct error *error);
/* False if there is none that can be read. */
bool signing_key_find_public(struct public_key *key);

bool public_key_read(const char *path, struct public_key *key, struct error *error);
char *public_key_pem(const struct public_key *key);
