/* The sandbox's own certificate authority. */
#pragma once

#include "jailed/dial/destination.h"

/* Makes it from the key that the supervisor derived, and writes its certificate as PEM. Whoever
 * trusts an earlier certificate of that key trusts this one's leaves. */
bool authority_create(const uint8_t key[GATEWAY_CA_KEY_SIZE], char pem[GATEWAY_CA_SIZE],
                      struct error *error);
/* Gives `tls` a certificate for the destination's host, and its key. */
bool authority_vouch(SSL *tls, const struct destination *destination);
