/* What `cordon verify` hands to cordon-verify, which supervises the guests. */
#pragma once

#include "host/launch/options.h"
#include "host/service/carrier.h"

struct verify_request {
    struct policy *policy;
    struct start_options start;
    bool json;
};

static inline void carry_verify_request(struct carrier *carrier, struct verify_request *request)
{
    struct start_options *start = &request->start;
    CARRY(carrier, *request);
    carry_policy(carrier, &request->policy);
    carry_texts(carrier, &start->audit_path, NULL);
    carry_lists(carrier, &start->labels, &start->reserved, &start->ceilings, NULL);
}
