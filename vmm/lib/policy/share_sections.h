/* How [share] is read, and held under a ceiling. */
#pragma once

#include <stdbool.h>

#include "lib/policy/schema.h"

/* For a section_spec whose document is a struct policy. A ceiling has the second set of keys. */
extern const struct key_spec share_keys[], ceiling_share_keys[];
void *add_share(void *document, const char *name, unsigned line, struct error *error);

/* With what a section has unless it says otherwise. */
struct policy_share policy_share_new(const char *name);

/* Once all sections are read. */
bool share_sections_finish(const struct policy *policy, struct error *error);

/* Each share must lie in one of the ceiling's, which must be writable if it is. */
bool ceiling_shares_check(const struct policy *policy, const struct policy *most,
                          struct error *error);
