/* The operator's file, which stands above every policy of a host. */
#pragma once

#include "lib/jail/helper.h"
#include "lib/policy/policy.h"

#define CEILING_PATH "/etc/cordon/ceiling.ini"

/* No file waives nothing. */
bool ceiling_read(const char *path, struct waivers *waivers, struct error *error);
/* Adds its `bind` folders, as they are written. */
bool ceiling_binds(const char *path, struct string_list *folders, struct error *error);
/* Its [proxy], which serves each policy that has none. The caller frees it. */
bool ceiling_proxy(const char *path, struct proxy *proxy, struct error *error);
/* The one that a sandbox uses. Its `host` is NULL if there is none. */
const struct proxy *proxy_for(const struct policy *policy, const struct proxy *operators);
/* Lowers the empty policy until it fits, for a trial of Cordon's own. */
bool ceiling_fit(const char *path, struct policy *policy, struct error *error);
/* Fails if the policy is above the ceiling. Only the operator's may be missing, or have [host]. If
 * there is a file, `*text` is set to a new copy of it, for the audit log, and its tripwires are
 * added to `imposed`, which may be NULL. */
bool ceiling_check(const char *path, bool is_operators, const struct policy *policy, char **text,
                   struct tripwire_policy *imposed, struct error *error);
