#include "supervisor/sandbox.h"

#include <signal.h>
#include <string.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "policy/ceiling.h"
#include "protocol/terminal.h"
#include "supervisor/caps.h"
#include "supervisor/devices.h"
#include "supervisor/history.h"
#include "supervisor/host.h"
#include "supervisor/inputs.h"
#include "supervisor/links.h"
#include "supervisor/records.h"
#include "supervisor/secrets.h"
#include "supervisor/users_kernel.h"

struct sandbox sandbox_new(const struct policy *policy, const struct start_options *options)
{
    struct sandbox sandbox = {
        .policy = policy,
        .options = options,
        .machine = machine_for_policy(policy, options->snapshot ? options->snapshot->input_count
                                                                : policy->input_count),
        .audit = audit_log_new(),
        .cgroup = NO_CGROUP,
        .kvm = -1,
        .kernel = NO_KERNEL,
        .image = NO_IMAGE,
        .scratch_disk = -1,
        .input_disk = -1,
        .deadline = NEVER,
        .gateway = NO_GATEWAY,
        .tripwires = NO_TRIPWIRES,
        .vm = NO_VM,
        .signals = signals_open(forwarded_signals),
        .suspensions = signals_open((const int[]){SIGTSTP, SIGTTIN, SIGTTOU, 0}),
    };
    if (options->membership) {
        sandbox.membership = *options->membership;
        sandbox.audit = *options->membership->log;
        sandbox.audit.member = options->name;
    } else {
        membership_gather_names(&sandbox.membership, policy);
    }
    return sandbox;
}

const char *sandbox_user(const struct sandbox *sandbox)
{
    return sandbox->options->user ?: sandbox->image.user;
}

bool signal_stops(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

struct outcome outcome_of_stop(int number)
{
    struct outcome outcome =
        outcome_of_host(OUTCOME_STOPPED, "stopped by SIG%s", sigabbrev_np(number));
    outcome.signal = number;
    return outcome;
}

struct outcome outcome_of_deadline(const struct sandbox *sandbox)
{
    if (sandbox->gateway.failed)
        return sandbox->gateway.failure;
    return outcome_of_host(OUTCOME_TIMEOUT,
                           "the sandbox reached its time limit of %gs; raise `time` under [limits]",
                           (double)sandbox->policy->time_limit / SECOND);
}

int sandbox_pending_stop(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (const int *number = forwarded_signals; *number; number++)
        if (signal_stops(*number) && sigismember(&pending, *number))
            return *number;
    return 0;
}

static void take_snapshot_parts(struct sandbox *sandbox, struct snapshot *snapshot)
{
    sandbox->agent_is_nameless = !history_agent_takes_name(snapshot->history);
    sandbox->lineage = lineage_from(json_object_get(snapshot->history, "lineage"));
    sandbox->kernel.digest = snapshot->kernel_digest;
    sandbox->kernel.release = snapshot->kernel_release;
    sandbox->kernel.is_users = snapshot->has_users_linux;
    sandbox->kernel.modules = descriptor_take(&snapshot->parts[PART_MODULES]);
    sandbox->kernel.modules_digest = snapshot->modules_digest;
    sandbox->image = snapshot->image;
    sandbox->image.fd = descriptor_take(&snapshot->parts[PART_IMAGE]);
    sandbox->input_disk = descriptor_take(&snapshot->parts[PART_INPUTS]);
    sandbox->inputs = snapshot->inputs;
    sandbox->input_count = snapshot->input_count;
    snapshot->kernel_release = NULL;
    snapshot->image = NO_IMAGE;
    snapshot->inputs = NULL;
    snapshot->input_count = 0;
}

static bool check_ceiling(struct sandbox *sandbox, const char *path, bool is_operators, json_t *met,
                          struct error *error)
{
    AUTO_FREE char *text = NULL;
    if (!ceiling_check(path, is_operators, sandbox->options->stands_in_for ?: sandbox->policy,
                       &text, &sandbox->tripwires.imposed, error))
        return false;
    AUTO_FREE char *resolved = is_operators ? NULL : path_resolve(path);
    if (!is_operators)
        string_list_add(&sandbox->ceilings, resolved ?: path);
    if (text)
        json_array_append_new(
            met, json_pack("{so so}", "path", json_text(path), "text", json_text(text)));
    return true;
}

static bool check_ceilings(struct sandbox *sandbox, json_t *met, struct error *error)
{
    const struct string_list *more = &sandbox->options->ceilings;
    bool under = ceiling_read(CEILING_PATH, &sandbox->waivers, error) &&
                 (sandbox->options->stands_in_for ||
                  ceiling_proxy(CEILING_PATH, &sandbox->operators_proxy, error)) &&
                 check_ceiling(sandbox, CEILING_PATH, true, met, error);
    for (size_t i = 0; under && i < more->count; i++)
        under = check_ceiling(sandbox, more->items[i], false, met, error);
    return under;
}

/* A fork takes over its parent's switches, and any restored sandbox what was spent or sealed. */
static void settle_rules(struct sandbox *sandbox)
{
    struct rule_state *rules = sandbox->first_rules;
    const struct start_options *options = sandbox->options;
    const struct network_policy *network = &sandbox->policy->network;
    for (size_t i = 0; i < network->rule_count; i++)
        rules[i] = options->rules ? options->rules[i]
                                  : (struct rule_state){.closed = network->rules[i].starts_closed};
    if (options->snapshot)
        sandbox->gateway.sealed = history_narrow_rules(options->snapshot->history, network, rules);
}

static bool start_gateway(struct sandbox *sandbox, struct error *error)
{
    struct gateway_plan plan = {
        sandbox->policy,   &sandbox->audit,
        sandbox->waivers,  &sandbox->membership,
        &sandbox->secrets, sandbox->first_rules,
        &sandbox->cgroup,  proxy_for(sandbox->policy, &sandbox->operators_proxy),
        &sandbox->lineage};
    sandbox->gateway.listener = tripwires_hear_gateway;
    sandbox->gateway.context = sandbox;
    return !network_is_declared(&sandbox->policy->network) ||
           (gateway_keep_links(&sandbox->gateway, &sandbox->membership, error) &&
            gateway_start(&sandbox->gateway, &plan, error));
}

/* A sandbox runs without caps where it can have none. Returns what holds, for the log. */
static json_t *set_caps(struct sandbox *sandbox)
{
    struct error why_not = {"the container's engine keeps its cgroup"};
    if (!sandbox->options->is_an_engines)
        cgroup_create(&sandbox->cgroup, caps_for_policy(sandbox->policy), &why_not);
    return caps_json(&sandbox->cgroup, &why_not);
}

static bool prepare(struct sandbox *sandbox, struct error *error)
{
    const struct policy *policy = sandbox->policy;
    struct snapshot *snapshot = sandbox->options->snapshot;
    json_auto_t *ceilings = json_array();
    settle_rules(sandbox);
    if (!check_ceilings(sandbox, ceilings, error) || !tripwires_prepare(sandbox, error) ||
        !secrets_read(policy, &sandbox->operators_proxy, &sandbox->secrets, error) ||
        !secrets_check_absent(policy, &sandbox->secrets, &sandbox->options->labels, error))
        return false;
    if (snapshot)
        take_snapshot_parts(sandbox, snapshot);
    else if (!image_open(&sandbox->image, policy->image, error) ||
             !kernel_open_for(&sandbox->kernel, policy, sandbox->waivers, error))
        return false;
    if (sandbox->agent_is_nameless && policy->hostname)
        return fail(error, "the snapshot is of Cordon 0.1, whose guests cannot be renamed; remove "
                           "`hostname` from [machine]");
    machine_suit_kernel(&sandbox->machine, &sandbox->kernel);
    sandbox->kvm = host_open_kvm(policy->kernel, error);
    return sandbox->kvm >= 0 &&
           (sandbox->audit.path ||
            audit_log_open(&sandbox->audit, sandbox->options->audit_path, error)) &&
           record_start(sandbox, ceilings, set_caps(sandbox), error) &&
           start_gateway(sandbox, error) && inputs_prepare(sandbox, error) &&
           tripwires_arm(sandbox, error);
}

bool sandbox_prepare(struct sandbox *sandbox, struct outcome *failure)
{
    struct error error;
    if (prepare(sandbox, &error)) {
        *failure = sandbox->tripwires.outcome;
        return sandbox->tripwires.fate < FATE_KILL;
    }
    *failure = sandbox_pending_stop() ? outcome_of_stop(sandbox_pending_stop())
                                      : outcome_of_host(OUTCOME_ERROR, "%s", error.message);
    return false;
}

void sandbox_close(struct sandbox *sandbox)
{
    vm_close(&sandbox->vm);
    gateway_close(&sandbox->gateway);
    cgroup_remove(&sandbox->cgroup);
    tripwires_close(&sandbox->tripwires);
    json_decref(sandbox->attempts.counts);
    string_list_free(&sandbox->ceilings);
    string_list_free(&sandbox->secrets);
    proxy_free(&sandbox->operators_proxy);
    membership_free_names(&sandbox->membership);
    for (size_t i = 0; i < sandbox->input_count; i++)
        packed_input_free(&sandbox->inputs[i]);
    free(sandbox->inputs);
    free(sandbox->jobs);
    descriptor_close(&sandbox->scratch_disk);
    descriptor_close(&sandbox->input_disk);
    image_close(&sandbox->image);
    kernel_close(&sandbox->kernel);
    descriptor_close(&sandbox->kvm);
    descriptor_close(&sandbox->signals);
    descriptor_close(&sandbox->suspensions);
    audit_log_close(&sandbox->audit);
}
