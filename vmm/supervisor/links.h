/* Which sandboxes a link joins, and by what names. */
#pragma once

#include "policy/policy.h"

/* A new string: the name of the policy's file, without its ending. It stands in for a `name`. */
char *stem_of(const struct policy *policy);
bool shares_a_link(const struct policy *one, const struct policy *other);
/* Adds the names that a policy has on its links; or, if `other` is given, on those that both
 * declare. */
void link_names(const struct policy *policy, const struct policy *other, struct string_list *names);
