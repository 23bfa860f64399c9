/* How [egress], [link], [secret] and [proxy] are read. The document that each is added to is a
 * policy. */
#pragma once

#include "lib/policy/network.h"
#include "lib/policy/policy.h"
#include "lib/policy/schema.h"

enum { RULE_VALUES_MAX = 256 }; /* of each repeatable key */

extern const struct key_spec egress_keys[], link_keys[], secret_keys[], proxy_keys[];

void *add_egress(void *document, const char *name, unsigned line, struct error *error);
void *add_proxy(void *document, const char *name, unsigned line, struct error *error);
void *add_link(void *document, const char *name, unsigned line, struct error *error);
void *add_secret(void *document, const char *name, unsigned line, struct error *error);

/* Once the whole file is read: fills in defaults, and refuses what does not go together. */
bool network_sections_finish(struct network_policy *network, const struct ini_file *file,
                             struct error *error);
