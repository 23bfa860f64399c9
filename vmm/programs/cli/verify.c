
#include "programs/cli/cli.h"
#include "programs/cli/options.h"
#include "programs/cli/policies.h"
#include "tools/verify/request.h"

static const struct flag flags[] = {
    {0, "image", "IMAGE", "Use this image in place of the policy's", FLAG_VALUE, &options.image},
    {0, "input", "NAME=PATH", "The host path of an [input] that the policy declares", FLAG_LIST,
     &options.inputs},
    {0, "ceiling", "FILE", "Refuse a policy that is above this one too", FLAG_LIST,
     &options.start.ceilings},
    {0, "cold", NULL, "Boot the guest's kernel afresh, not from a template", FLAG_SWITCH,
     &options.start.cold},
    {0, "audit", "FILE", "Write the Linux boot's audit log here, not in the state folder",
     FLAG_VALUE, &options.start.audit_path},
    {0, "label", "KEY=VALUE", "Mark the audit logs", FLAG_LIST, &options.start.labels},
    JSON_FLAG,
    {0},
};

/* No output is written, so one that an earlier run has filled is no obstacle. */
static bool check_paths(struct policy *policy, bool emulate, struct error *error)
{
    size_t output_count = policy->output_count;
    policy->output_count = 0;
    bool sound = policy_check_places(policy, emulate, error);
    policy->output_count = output_count;
    return sound;
}

static bool verify_main(struct invocation *invocation, struct error *error)
{
    AUTO_POLICY struct policy policy = policy_default();
    struct carrier carrier = {.is_packing = true};
    options.policies = invocation->operands;
    if (!options_check(error) || !policy_from_flags(&policy, error) ||
        !check_paths(&policy, invocation->emulate, error))
        return false;
    if (invocation->emulate)
        return forward_to_emulated_host(invocation, false, false, error);
    carry_verify_request(&carrier, &(struct verify_request){&policy, options.start, options.json});
    carrier_execute(&carrier, "cordon-verify", error);
    return false;
}

const struct command_spec verify_command = {
    .name = "verify",
    .usage = "[FLAGS] [POLICY]",
    .summary = "Boot a policy's machine, and compare it with what is declared",
    .flags = flags,
    .operands = {0, 1},
    .run = verify_main,
};
