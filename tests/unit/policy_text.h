/* Policies from text, as /home/p.ini, for the tests of vmm/policy. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/policy/reading.h"
#include "support.h"

static inline bool parse_bytes(struct policy *policy, const char *text, size_t size,
                               struct error *error)
{
    *policy = policy_default();
    policy->file.path = heap_string("p.ini");
    policy->file.folder = heap_string("/home");
    buffer_add(&policy->file.text, text, size);
    return policy_parse(policy, error);
}

static inline struct policy parse(const char *text)
{
    struct policy policy;
    struct error error;
    cr_assert(parse_bytes(&policy, text, strlen(text), &error), "%s\nin:\n%s", error.message, text);
    return policy;
}

static inline void assert_refused(const char *text, const char *message)
{
    AUTO_POLICY struct policy policy;
    struct error error;
    cr_assert(!parse_bytes(&policy, text, strlen(text), &error), "accepted:\n%s", text);
    assert_contains(error.message, message);
    cr_assert(strchr(error.message, ';'), "no remedy in: %s", error.message);
}
