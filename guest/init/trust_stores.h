/* Having an image's programs trust the gateway's CA. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

/* `given` is the CA as PEM. Any certificates after it are for an image that has none. */
bool trust_stores_install(const char *given, struct error *error);
/* Appends the text to each bundle that is there, and takes it out again. */
void trust_stores_add(const char *certificate);
void trust_stores_remove(const char *certificate);
