#include "host/launch/planning.h"

#include <unistd.h>

#include "host/audit/keys.h"
#include "host/images/image.h"
#include "host/kernels/users_kernel.h"
#include "host/launch/caps.h"
#include "host/launch/gateway_start.h"
#include "host/launch/inputs.h"
#include "host/launch/recording.h"
#include "host/launch/records.h"
#include "host/launch/secret_values.h"
#include "host/launch/sharing.h"
#include "host/sandbox/devices.h"
#include "host/sandbox/history.h"
#include "host/sandbox/host.h"
#include "host/sandbox/notify.h"
#include "host/sandbox/outputs.h"
#include "host/sandbox/secrets.h"
#include "host/service/handover.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"
#include "lib/jail/cgroup_making.h"
#include "lib/policy/ceiling.h"
#include "lib/protocol/terminal.h"

struct sandbox_plan sandbox_plan_new(struct policy *policy, const struct start_options *options)
{
    AUTO_CLOSE int signals = signals_open(forwarded_signals);
    AUTO_CLOSE int suspensions = signals_open(suspending_signals);
    const struct membership *membership = options->membership;
    struct sandbox_plan plan = {
        .policy = policy,
        .name = options->name,
        .group = membership ? membership->group : NULL,
        .labels = options->labels,
        .is_cold = options->cold,
        .is_an_engines = options->is_an_engines,

        .machine = machine_for_policy(policy, options->snapshot ? options->snapshot->input_count
                                                                : policy->input_count),
        .cgroup = NO_CGROUP,
        .kvm = -1,
        .kernel = NO_KERNEL,
        .image = NO_IMAGE,
        .input_disk = -1,
        .recording = -1,
        .examined = options->examined,
        .stays_frozen = options->stays_frozen,
        .origin = {.machine = -1, .scratch = -1},
        .hostname = hostname_of(policy),
        .audit = membership ? *membership->log : audit_log_new(),
        .gateway = NO_GATEWAY_PARTS,
        .shares = NO_SHARES,
        .began = options->began ?: clock_now(),
    };
    for (size_t i = 0; i < plan.examined.count; i++)
        plan.machine.devices[plan.machine.device_count++] = (struct device_description){
            .kind = DEVICE_BLOCK, .read_only = true, .name = "examined"};
    plan.audit.member = membership ? options->name : NULL;
    return plan;
}

static void take_snapshot_parts(struct sandbox_plan *plan, struct snapshot *snapshot)
{
    plan->origin = (struct origin){!snapshot->path,
                                   snapshot->is_as_is,
                                   !json_is_true(json_object_get(snapshot->history, "flushes")),
                                   !json_is_true(json_object_get(snapshot->history, "takes_name")),
                                   descriptor_take(&snapshot->parts[PART_MACHINE]),
                                   descriptor_take(&snapshot->parts[PART_SCRATCH]),
                                   json_incref(snapshot->history)};
    plan->kernel.digest = snapshot->kernel_digest;
    plan->kernel.release = snapshot->kernel_release;
    plan->kernel.is_users = snapshot->has_users_linux;
    plan->kernel.modules = descriptor_take(&snapshot->parts[PART_MODULES]);
    plan->kernel.modules_digest = snapshot->modules_digest;
    plan->image = snapshot->image;
    plan->image.fd = descriptor_take(&snapshot->parts[PART_IMAGE]);
    plan->input_disk = descriptor_take(&snapshot->parts[PART_INPUTS]);
    plan->inputs = snapshot->inputs;
    plan->input_count = snapshot->input_count;
    snapshot->kernel_release = NULL;
    snapshot->image = NO_IMAGE;
    snapshot->inputs = NULL;
    snapshot->input_count = 0;
    for (struct packed_input *input = plan->inputs; input < plan->inputs + plan->input_count;
         input++) {
        const json_t *marks =
            json_object_get(json_object_get(snapshot->history, "withheld"), input->name);
        for (size_t i = 0; i < json_array_size(marks); i++)
            string_list_add(&input->withheld, json_string_value(json_array_get(marks, i)) ?: "");
    }
}

static bool check_ceilings(struct sandbox_plan *plan, const struct start_options *options,
                           struct proxy *proxy, json_t *met, struct error *error)
{
    if (!ceiling_read(CEILING_PATH, &plan->waivers, error) ||
        (!options->stands_in_for && !ceiling_proxy(CEILING_PATH, proxy, error)))
        return false;
    for (size_t i = 0; !options->is_cordons_own && i <= options->ceilings.count; i++) {
        const char *path = i ? options->ceilings.items[i - 1] : CEILING_PATH;
        AUTO_FREE char *text = NULL, *resolved = i ? path_resolve(path) : NULL;
        if (!ceiling_check(path, i == 0, options->stands_in_for ?: plan->policy, &text,
                           &plan->imposed, error))
            return false;
        if (i > 0)
            string_list_add(&plan->ceilings, resolved ?: path);
        if (text)
            json_array_append_new(
                met, json_pack("{so so}", "path", json_text(path), "text", json_text(text)));
    }
    for (size_t i = 0; options->stands_in_for && i < plan->imposed.wire_count; i++)
        plan->imposed.wires[i].count = UINT32_MAX;
    return true;
}

static bool check_notify(const struct policy *policy, const char *program, struct error *error)
{
    AUTO_FREE char *resolved = path_resolve(program);
    for (size_t i = 0; resolved && i < policy->output_count; i++)
        if (policy->outputs[i].to && path_within(resolved, policy->outputs[i].to))
            return fail(error, "the task could write %s; keep it apart from [output %s]", program,
                        policy->outputs[i].name);
    return notify_check(program, error);
}

static bool check_notifies(const struct policy *policy, const struct tripwire_policy *tripwires,
                           struct error *error)
{
    for (size_t i = 0; i < tripwires->wire_count; i++)
        if (tripwires->wires[i].notify && !check_notify(policy, tripwires->wires[i].notify, error))
            return fail_within(error, "[tripwire %s]", tripwires->wires[i].name);
    return true;
}

/* A fork takes over its parent's switches, and any restored sandbox what was spent or sealed. */
static void settle_rules(struct sandbox_plan *plan, const struct start_options *options)
{
    struct rule_state *rules = plan->gateway.rules;
    const struct network_policy *network = &plan->policy->network;
    for (size_t i = 0; i < network->rule_count; i++)
        rules[i] = options->rules ? options->rules[i]
                                  : (struct rule_state){.closed = network->rules[i].starts_closed};
    if (options->snapshot)
        plan->gateway.sealed = history_narrow_rules(options->snapshot->history, network, rules);
}

/* A sandbox runs without caps where it can have none. Returns what holds, for the log. */
static json_t *set_caps(struct sandbox_plan *plan)
{
    struct error why_not = {"the container's engine keeps its cgroup"};
    if (!plan->is_an_engines)
        cgroup_create(&plan->cgroup, caps_for_policy(plan->policy), &why_not);
    return caps_json(&plan->cgroup, &why_not);
}

static bool fill(struct sandbox_plan *plan, const struct start_options *options,
                 struct error *error)
{
    const struct policy *policy = plan->policy;
    __attribute__((cleanup(proxy_free))) struct proxy operators = {0};
    json_auto_t *ceilings = json_array();
    settle_rules(plan, options);
    if (!check_ceilings(plan, options, &operators, ceilings, error) ||
        !check_notifies(policy, &policy->tripwires, error) ||
        !check_notifies(policy, &plan->imposed, error) ||
        !(options->replay ? secrets_make_up(policy, &plan->secrets)
                          : secrets_read(policy, &operators, &plan->secrets, error)) ||
        !secrets_check_absent(plan, &options->labels, error) ||
        !secrets_check_absent(plan, &options->environment, error))
        return false;
    if (options->snapshot)
        take_snapshot_parts(plan, options->snapshot);
    else if (!image_open(&plan->image, policy->image, error) ||
             !kernel_open_for(&plan->kernel, policy, plan->waivers, error))
        return false;
    if (plan->origin.agent_is_nameless && policy->hostname)
        return fail(error, "the snapshot is of Cordon 0.1, whose guests cannot be renamed; remove "
                           "`hostname` from [machine]");
    for (size_t i = 0; i < options->environment.count; i++)
        string_list_add(&plan->image.environment, options->environment.items[i]);
    plan->user = options->user ?: plan->image.user;
    plan->address =
        network_is_declared(&policy->network) ? membership_address(options->membership) : 0;
    plan->named_address = membership_named_address(options->membership, policy);
    machine_suit_kernel(&plan->machine, &plan->kernel);
    plan->kvm = host_open_kvm(policy->kernel, error);
    if (plan->kvm < 0 || !(plan->audit.signs = signing_key_obtain(plan->audit.seed, error)))
        return false;
    json_auto_t *recording = recording_open(plan, options, error);
    return recording &&
           (plan->audit.path || audit_log_open(&plan->audit, options->audit_path, error)) &&
           record_start(plan, options, &operators,
                        json_pack("{sO so sO}", "ceilings", ceilings, "caps", set_caps(plan),
                                  "recording", recording),
                        error) &&
           gateway_start(plan, options->membership,
                         options->replay ? &(struct proxy){0} : proxy_for(policy, &operators),
                         error) &&
           inputs_prepare(plan, &options->reserved, error) && outputs_prepare(policy, error) &&
           sharing_start(plan, options, error);
}

void sandbox_plan_fill(struct sandbox_plan *plan, const struct start_options *options)
{
    __attribute__((cleanup(membership_free_names))) struct membership alone = {0};
    struct start_options whole = *options;
    struct error error;
    if (!whole.membership)
        membership_gather_names(whole.membership = &alone, plan->policy);
    if (!fill(plan, &whole, &error))
        sandbox_plan_fail(plan, &error);
}

void sandbox_plan_fail(struct sandbox_plan *plan, const struct error *error)
{
    int stop = signals_pending_stop();
    plan->has_failed = true;
    plan->failure = stop ? outcome_of_stop(stop) : outcome_of_error(error);
}

void duty_hand_over(struct duty *duty)
{
    struct carrier carrier = {.is_packing = true};
    struct error error;
    if (!duty->service.run.plan.has_failed) {
        carry_duty(&carrier, duty);
        carrier_execute(&carrier, "cordon-supervisor", &error);
        sandbox_plan_fail(&duty->service.run.plan, &error);
    }
    _exit(duty_fulfil(duty));
}

void launch_run(struct policy *policy, const struct start_options *options,
                const struct command_options *command, int result_file)
{
    struct duty duty = NO_DUTY;
    duty.command = *command;
    duty.result_file = result_file;
    duty.service.run.plan = sandbox_plan_new(policy, options);
    sandbox_plan_fill(&duty.service.run.plan, options);
    duty_hand_over(&duty);
}

bool launch_here(struct run *run, struct policy *policy, const struct start_options *options)
{
    *run = (struct run){.plan = sandbox_plan_new(policy, options)};
    sandbox_plan_fill(&run->plan, options);
    return run_start(run);
}
