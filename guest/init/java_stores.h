/* Java's trust stores. A variable can name one, but Java then says so on stderr each time that it
 * starts, which changes what scripts read. So that is only for a Java that cannot be found. */
#pragma once

#include "lib/base/error.h"

/* Adds a PEM certificate to the store of each Java in the usual places. False if there is none. */
bool java_stores_add(const char *certificate);
/* Makes GUEST_JAVA_STORE of all that GUEST_CA_BUNDLE has. */
bool java_store_make(struct error *error);
