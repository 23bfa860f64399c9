/* The policy that `cordon verify` boots in place of the real one. Its machine is the same, but it
 * can do nothing to the world: no process of the sandbox is even told a real host or secret. */
#pragma once

#include "lib/policy/policy.h"
#include "tools/verify/listeners.h"

/* RFC 6761: no such name exists. */
#define STAND_IN_DOMAIN "cordon-verify.invalid"

struct token {
    char text[33];
};

/* One that nobody could have guessed. */
struct token token_new(void);

struct stand_in {
    struct policy policy;       /* it borrows from the real one */
    struct listeners listeners; /* one for each rule, and last one that no rule leads to */
    struct host_pattern *hosts;
    struct string_list strings;
};

#define AUTO_STAND_IN __attribute__((cleanup(stand_in_close)))

/* Each secret's made-up value is put in the environment, under that secret's `variable`. */
bool stand_in_open(struct stand_in *stand_in, const struct policy *real, struct error *error);
void stand_in_close(struct stand_in *stand_in);

/* A stand-in's rule has on every port the protocol that the real one has on this. */
uint16_t port_to_try(const struct egress_rule *rule);
