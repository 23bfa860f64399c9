/* cordon-verify is `cordon verify`, apart from the other tools, as it supervises guests. */
#include <string.h>

#include "host/sandbox/host.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "tools/verify/checks.h"
#include "tools/verify/request.h"
#include "tools/verify/verify.h"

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

int main(int count, char **words)
{
    struct carrier carrier;
    struct verify_request request;
    struct error error;
    carrier_arrive(&carrier, words);
    carry_verify_request(&carrier, &request);
    carrier_finish(&carrier);
    AUTO_VERIFICATION struct verification verification =
        verify_policy(request.policy, &request.start);
    const char *reason = verification.failure.reason.message;
    const char *failure = verification.complete ? NULL : *reason ? reason : "the probe was killed";
    if (!(request.json ? print_json(describe(&verification, request.policy, failure), &error)
                       : print_table(&verification, &error))) {
        say("%s", error.message);
        return STATUS_FAILED;
    }
    if (failure)
        say("cannot verify: %s", failure);
    return verification_status(&verification);
}
