/* The key of a sandbox's CA, which its forks and the restores of its snapshots have too, so that
 * their running programs go on trusting the gateway. It is derived from a random id, which is no
 * secret and is all that a snapshot holds, and from a seed that never leaves the user's state. */
#pragma once

#include <jansson.h>

#include "lib/base/digest.h"
#include "lib/base/error.h"
#include "lib/protocol/gateway.h"

struct lineage {
    char id[33];           /* empty until a key is derived */
    struct digest trusted; /* of the key whose certificate the guest has been given; or empty */
};

/* From a snapshot, so any JSON at all. */
struct lineage lineage_from(const json_t *saved);
json_t *lineage_save(const struct lineage *lineage);
/* `is_new` is whether the guest has yet to be given this key's certificate. */
bool lineage_derive_key(struct lineage *lineage, uint8_t key[GATEWAY_CA_KEY_SIZE], bool *is_new,
                        struct error *error);
