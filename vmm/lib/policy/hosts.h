/* The values that name a host: a rule's `host` and `address`, a link's `name` and `address`, and
 * `hostname`. */
#pragma once

#include "lib/policy/network.h"
#include "lib/policy/values.h"

bool host_pattern_parse(const char *text, struct host_pattern *pattern, struct error *error);
/* A new string: the pattern as a policy would spell it. */
char *host_pattern_text(const struct host_pattern *pattern);
bool host_pattern_equal(const struct host_pattern *left, const struct host_pattern *right);

/* Into a struct egress_rule. */
value_parser value_dial_address;
/* Into a struct proxy. */
value_parser value_proxy_address;
/* Into a char *. */
value_parser value_host_name;
/* Likewise, but it keeps its letter case, and fits a kernel's host name. */
value_parser value_own_name;
/* Into a struct fixed_address. */
value_parser value_fixed_address;
/* A new string: as a policy would spell it. */
char *fixed_address_text(struct fixed_address fixed);
