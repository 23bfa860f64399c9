/* How [canary] and [tripwire] are read. */
#pragma once

#include "lib/policy/schema.h"

/* For a section_spec whose document is a struct policy. */
extern const struct key_spec canary_keys[], tripwire_keys[];
void *add_canary(void *document, const char *name, unsigned line, struct error *error);
void *add_tripwire(void *document, const char *name, unsigned line, struct error *error);
/* Checks the sections once all are read. A ceiling's may name what a policy does not have. */
bool tripwire_sections_finish(const struct policy *policy, bool is_ceiling, struct error *error);
/* They share the input disk, whose entries are limited. */
bool canaries_have_room(const struct policy *policy, struct error *error);
