/* `cordon verify`: boots a policy's machine, and compares what is found with what is declared.
 * docs/verify.md says what that shows. */
#pragma once

#include "host/launch/options.h"

struct verification {
    json_t *checks;
    json_t *audit_logs;
    const char *booted_from;
    bool complete;
    struct outcome failure; /* if not */
};

#define AUTO_VERIFICATION __attribute__((cleanup(verification_free)))

struct verification verify_policy(const struct policy *policy, const struct start_options *options);
/* 0, or 1 for any difference, or else the status of what kept it from checking. */
int verification_status(const struct verification *verification);
void verification_free(struct verification *verification);
