/* What a receipt says; docs/receipts.md has the fields. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/formats/signature.h"

#define STATEMENT_TYPE "https://in-toto.io/Statement/v1"
#define PREDICATE_TYPE "urn:cordon:receipt:1"

/* Of logs that are whole and that this key signed to their ends; else NULL. `eval` may be NULL. */
json_t *statement_of(const struct string_list *logs, const struct public_key *key, json_t *eval,
                     struct error *error);
