/* A policy from text, as /home/p.ini. */
#pragma once

#include "fuzz.h"
#include "lib/policy/policy.h"
#include "lib/policy/reading.h"

static inline bool policy_from(struct cursor text, struct policy *policy, struct error *error)
{
    *policy = policy_default();
    policy->file.path = heap_string("p.ini");
    policy->file.folder = heap_string("/home");
    buffer_add(&policy->file.text, text.bytes, text.left);
    return policy_parse(policy, error);
}

/* The start of a gateway's plan. */
static inline void put_network_policy(const char *text, struct buffer *plan)
{
    AUTO_POLICY struct policy policy;
    struct error error;
    PROPERTY(policy_from(cursor_over(text, strlen(text)), &policy, &error), error.message);
    network_policy_encode(&policy.network, plan);
}
