/* Policies, alone and under a ceiling, and an OCI bundle's config.json. */
#include "config.h"

void fuzz_prepare(void)
{
    bundle_prepare(enter_own_folder());
}

void fuzz_one(struct cursor input)
{
    if (input.left > 0 && *input.bytes == '{')
        bundle_try(input);
    else
        policy_try(input);
}
