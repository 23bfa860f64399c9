/* The two TLS sessions of a connection whose TLS is ended. */
#pragma once

#include "jailed/dial/destination.h"

/* Reads all that it ever will from files, and only what the plan needs. `authority` gets the
 * certificate that the guest is to trust, or stays empty. */
bool tls_prepare(struct plan *plan, char authority[GATEWAY_CA_SIZE], struct error *error);

/* Each is NULL on failure. */
SSL *tls_toward_guest(const struct destination *destination, bool is_http2);
/* Its handshake fails unless the server proves to be the destination's host. */
SSL *tls_toward_upstream(const struct destination *destination, bool offers_http2);
bool tls_speaks_http2(const SSL *tls);
/* Whether the upstream asked for a client's certificate. It gets none. */
bool tls_wanted_certificate(const SSL *tls);
/* Why the upstream's certificate was refused; NULL if it was not. */
const char *tls_distrust(const SSL *tls);
