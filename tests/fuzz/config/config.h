#pragma once

#include "../fuzz.h"

/* A form feed parts the policy from a ceiling. */
void policy_try(struct cursor text);

void bundle_prepare(const char *folder);
void bundle_try(struct cursor config);
