/* Where Linux systems keep the CAs that they trust: hosts and guests alike. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* Every sandbox's CA has the subject O=Cordon and this common name. OpenSSL looks for it in a
 * folder by the hash of that. */
#define AUTHORITY_NAME "Cordon sandbox CA"
#define AUTHORITY_HASHED_NAME "21b5f12e.0"

/* Ends with NULL. */
extern const char *const certificate_bundles[];

/* False unless it is a plain file. */
bool certificates_read(const char *path, struct buffer *text);
/* Reads the first bundle that holds any, and returns its path; or NULL. */
const char *certificates_read_bundle(struct buffer *text);
