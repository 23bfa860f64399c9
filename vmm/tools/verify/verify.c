/* There are two boots: one with the inventory program for a kernel, and one as a run would be. */
#include "tools/verify/verify.h"

#include "host/launch/planning.h"
#include "host/sandbox/host.h"
#include "lib/base/descriptor.h"
#include "lib/base/places.h"
#include "lib/base/status.h"
#include "lib/formats/json.h"
#include "lib/jail/spawn.h"
#include "tools/verify/checks.h"
#include "tools/verify/jails.h"
#include "tools/verify/machine.h"
#include "tools/verify/probe.h"
#include "tools/verify/trials.h"

#define AUTO_RUN __attribute__((cleanup(run_close)))

static bool conclude(struct run *run, bool compared, const struct error *error)
{
    if (!compared)
        ending_offer(sandbox_ending(run->sandbox), outcome_of_error(error));
    return compared;
}

static bool finish(struct verification *verification, struct run *run, bool checked)
{
    run_finish(run);
    if (sandbox_log(run->sandbox)->path)
        json_array_append_new(verification->audit_logs, json_text(sandbox_log(run->sandbox)->path));
    verification->failure = sandbox_ending(run->sandbox)->outcome;
    return checked && verification->failure.kind == OUTCOME_EXITED;
}

static bool check_bus(struct verification *verification, struct stand_in *stand_in,
                      struct start_options options)
{
    AUTO_FREE char *inventory = place_of_builtin("firmware/inventory.elf");
    AUTO_BUFFER struct buffer output = {0};
    struct policy policy = stand_in->policy;
    struct error error;
    policy.kernel = inventory;
    policy.modules = NULL;
    options.audit_path = NULL;
    AUTO_RUN struct run run;
    bool checked =
        launch_here(&run, &policy, &options) &&
        probe_run(&run, "inventory", &(struct string_list){0}, &stand_in->listeners, &output) &&
        conclude(&run,
                 compare_inventory(verification->checks, options.stands_in_for,
                                   buffer_text(&output), &error),
                 &error);
    return finish(verification, &run, checked);
}

static bool survey(json_t *checks, struct run *run, struct stand_in *stand_in,
                   const struct policy *real)
{
    AUTO_TRIALS struct trials trials = trials_plan(stand_in, real);
    AUTO_BUFFER struct buffer output = {0};
    struct error error;
    if (!probe_copy_survey(run) ||
        !probe_run(run, SURVEY_IN_GUEST, &trials.arguments, &stand_in->listeners, &output))
        return false;
    const char *text = buffer_text(&output);
    return conclude(run,
                    compare_survey(checks, real, text, &error) &&
                        trials_judge(checks, &trials, &stand_in->listeners, text, &error),
                    &error);
}

static bool record(const json_t *checks, struct sandbox *sandbox, struct error *error)
{
    return sandbox_record(sandbox, "verify",
                          json_pack("{sI sO}", "differences",
                                    (json_int_t)checks_count(checks, VERDICT_DIFFERENT), "checks",
                                    checks),
                          error);
}

static bool check_linux(struct verification *verification, struct stand_in *stand_in,
                        const struct start_options *options)
{
    json_t *checks = verification->checks;
    struct error error;
    AUTO_RUN struct run run;
    bool checked = launch_here(&run, &stand_in->policy, options) &&
                   conclude(&run, compare_jails(checks, run.sandbox, &error), &error) &&
                   survey(checks, &run, stand_in, options->stands_in_for) &&
                   conclude(&run, record(checks, run.sandbox, &error), &error);
    verification->booted_from = sandbox_life(run.sandbox)->booted_from;
    return finish(verification, &run, checked);
}

/* The inventory program would pass for a kernel of the user's own, and be tried on any host. */
static bool host_can_boot(const struct policy *policy, struct error *error)
{
    AUTO_CLOSE int kvm = host_open_kvm(policy->kernel, error);
    return kvm >= 0;
}

struct verification verify_policy(const struct policy *policy, const struct start_options *options)
{
    struct verification verification = {.checks = json_array(), .audit_logs = json_array()};
    AUTO_STRINGS struct string_list labels = {0};
    string_list_add(&labels, "purpose=verify");
    for (size_t i = 0; i < options->labels.count; i++)
        string_list_add(&labels, options->labels.items[i]);
    struct start_options start = *options;
    start.labels = labels;
    start.stands_in_for = policy;

    AUTO_STAND_IN struct stand_in stand_in;
    struct error error;
    helpers_ask_for_testimony();
    if (stand_in_open(&stand_in, policy, &error) && host_can_boot(policy, &error))
        verification.complete = check_bus(&verification, &stand_in, start) &&
                                check_linux(&verification, &stand_in, &start);
    else
        verification.failure = outcome_of_error(&error);
    return verification;
}

int verification_status(const struct verification *verification)
{
    if (checks_count(verification->checks, VERDICT_DIFFERENT) > 0)
        return 1;
    if (verification->complete)
        return 0;
    return verification->failure.kind == OUTCOME_STOPPED
               ? outcome_exit_status(&verification->failure)
               : STATUS_FAILED;
}

void verification_free(struct verification *verification)
{
    json_decref(verification->checks);
    json_decref(verification->audit_logs);
}
