/* The sandbox's own certificate authority. Its key never leaves this process. */
#pragma once

#include "gateway/dial/destination.h"

/* Makes it, good only for the hosts of the rules whose requests are read, and writes its
 * certificate as PEM. */
bool authority_create(const struct plan *plan, const char *sandbox, char pem[GATEWAY_CA_SIZE],
                      struct error *error);
/* Gives `tls` a certificate for the destination's host, and its key. */
bool authority_vouch(SSL *tls, const struct destination *destination);
