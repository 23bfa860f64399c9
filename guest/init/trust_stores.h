/* The files in which images keep the CAs that they trust. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Ends with NULL. */
extern const char *const trust_stores[];

/* False unless it is a plain file. */
bool trust_store_read(const char *path, struct buffer *text);
/* Appends the text to each that is there. `first`, unless it is NULL, gets what the first had. */
void trust_stores_add(const char *certificate, struct buffer *first);
