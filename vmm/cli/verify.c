#include "verify/verify.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/options.h"
#include "supervisor/host.h"
#include "verify/checks.h"

static const struct flag flags[] = {
    {0, "image", "IMAGE", "Use this image in place of the policy's", FLAG_VALUE, OPTION(image)},
    {0, "input", "NAME=PATH", "The host path of an [input] that the policy declares", FLAG_LIST,
     OPTION(inputs)},
    {0, "ceiling", "FILE", "Refuse a policy that is above this one too", FLAG_LIST,
     OPTION(start.ceilings)},
    {0, "cold", NULL, "Boot the guest's kernel afresh, not from a template", FLAG_SWITCH,
     OPTION(start.cold)},
    {0, "audit", "FILE", "Write the Linux boot's audit log here, not in the state folder",
     FLAG_VALUE, OPTION(start.audit_path)},
    {0, "label", "KEY=VALUE", "Mark the audit logs", FLAG_LIST, OPTION(start.labels)},
    JSON_FLAG,
    {0},
};

/* Some of it is a guest's. */
static char *shown(const json_t *check, const char *key)
{
    const char *text = json_string_value(json_object_get(check, key));
    return text_escape(text, strlen(text), ESCAPE_CONTROLS);
}

static void print_checks(const json_t *checks)
{
    int width = 0;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        int length = (int)json_string_length(json_object_get(json_array_get(checks, i), "name"));
        width = length > width ? length : width;
    }
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        AUTO_FREE char *part = shown(check, "part");
        AUTO_FREE char *name = shown(check, "name");
        AUTO_FREE char *status = shown(check, "status");
        AUTO_FREE char *declared = shown(check, "declared");
        AUTO_FREE char *found = shown(check, "found");
        if (i == 0 || !json_equal(json_object_get(check, "part"),
                                  json_object_get(json_array_get(checks, i - 1), "part")))
            printf("%s\n", part);
        if (strcmp(status, "different") == 0)
            printf("  %-9s  %-*s  found:    %s\n  %-9s  %-*s  declared: %s\n", "DIFFERENT", width,
                   name, found, "", width, "", declared);
        else
            printf("  %-9s  %-*s  %s\n", status, width, name, found);
    }
}

static bool print_table(const struct verification *verification, struct error *error)
{
    size_t count = json_array_size(verification->checks);
    size_t different = checks_count(verification->checks, VERDICT_DIFFERENT);
    size_t waived = checks_count(verification->checks, VERDICT_WAIVED);
    if (count == 0)
        return true;
    print_checks(verification->checks);
    AUTO_FREE char *summary = heap_format("\n%s: %zu ok, %zu waived, %zu different.",
                                          different ? "The sandbox is NOT as declared"
                                          : verification->complete ? "The sandbox is as declared"
                                                                   : "Not all could be checked",
                                          count - different - waived, waived, different);
    return print_line(summary, error);
}

static json_t *describe(const struct verification *verification, const struct policy *policy,
                        const char *failure)
{
    return json_pack("{sb sI so so ss ss? sO sO}", "verified",
                     verification_status(verification) == 0, "differences",
                     (json_int_t)checks_count(verification->checks, VERDICT_DIFFERENT), "error",
                     json_text(failure), "policy", json_text(policy->file.path), "host",
                     host_kind_name(host_kind()), "boot", verification->booted_from, "audit_logs",
                     verification->audit_logs, "checks", verification->checks);
}

/* No output is written, so one that an earlier run has filled is no obstacle. */
static bool check_paths(struct options *options, struct policy *policy, bool emulate,
                        struct error *error)
{
    size_t output_count = policy->output_count;
    policy->output_count = 0;
    bool sound = options_check_paths(options, policy, emulate, error);
    policy->output_count = output_count;
    return sound;
}

static int verify_main(const struct invocation *invocation)
{
    AUTO_OPTIONS struct options options = {0};
    AUTO_POLICY struct policy policy = policy_default();
    struct error error;
    if (!flags_parse(&verify_command, invocation, &options, &options.policies, &error) ||
        !options_check(&options, &error) || !options_read_policy(&options, &policy, &error) ||
        !check_paths(&options, &policy, invocation->emulate, &error))
        return refuse(&error);
    if (invocation->emulate)
        return run_in_emulated_host(invocation);

    AUTO_VERIFICATION struct verification verification = verify_policy(&policy, &options.start);
    const char *reason = verification.failure.reason.message;
    const char *failure = verification.complete ? NULL : *reason ? reason : "the probe was killed";
    if (!(options.json ? print_json(describe(&verification, &policy, failure), &error)
                       : print_table(&verification, &error)))
        return refuse(&error);
    if (failure)
        say("cannot verify: %s", failure);
    return verification_status(&verification);
}

const struct command_spec verify_command = {
    .name = "verify",
    .usage = "[FLAGS] [POLICY]",
    .summary = "Boot a policy's machine, and compare it with what is declared",
    .flags = flags,
    .operands = {0, 1},
    .run = verify_main,
};
