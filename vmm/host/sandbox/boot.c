#include "host/sandbox/boot.h"

#include <sys/random.h>

#include "host/sandbox/scratch_disk.h"
#include "host/sandbox/templating.h"
#include "host/sandbox/waiting.h"
#include "lib/base/certificates.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/mosaic_making.h"
#include "lib/protocol/sparse.h"

_Static_assert((int)POLICY_SECTIONS_MAX <= (int)SETUP_INPUTS_MAX, "every input reaches the guest");

/* A canary in an input looks like its neighbours. */
static const char *owner_beside(const struct setup_request *request, const char *path)
{
    const struct setup_input *nearest = NULL;
    for (const struct setup_input *input = request->inputs;
         input < request->inputs + request->input_count; input++)
        if (path_within(path, input->path) && (!nearest || path_within(input->path, nearest->path)))
            nearest = input;
    return nearest ? nearest->owner : NULL;
}

/* A guest that verifies some servers itself needs their CAs too, which its image may lack. */
static char *certificates_for(const struct sandbox *sandbox)
{
    const struct network_policy *network = &sandbox_plan(sandbox)->policy->network;
    AUTO_BUFFER struct buffer others = {0};
    if (!sandbox_gateway(sandbox)->ca || !sandbox_gateway(sandbox)->parts.ca_is_new)
        return NULL;
    if (!sandbox_plan(sandbox)->origin.history && (network_has_protocol(network, PROTOCOL_SNI) ||
                                                   network_has_protocol(network, PROTOCOL_TCP)))
        certificates_read_bundle(&others);
    return heap_format("%s%s", sandbox_gateway(sandbox)->ca, buffer_text(&others));
}

static void encode_setup(const struct sandbox *sandbox, struct buffer *body)
{
    const struct policy *policy = sandbox_plan(sandbox)->policy;
    AUTO_FREE char *certificates = certificates_for(sandbox);
    bool is_named = !sandbox_plan(sandbox)->origin.agent_is_nameless &&
                    (!sandbox_plan(sandbox)->is_an_engines || policy->hostname);
    bool has_outputs = policy->output_count > 0;
    struct setup_request request = {
        .wall_clock = clock_read(CLOCK_REALTIME),
        .user = sandbox_plan(sandbox)->user,
        .address = sandbox_plan(sandbox)->address,
        .ca = certificates,
        .disk_use = has_outputs && !sandbox_plan(sandbox)->origin.agent_is_nameless
                        ? DISK_KEPT_CURRENT
                        : DISK_THROWN_AWAY,
        .hostname = is_named ? sandbox_plan(sandbox)->hostname : NULL,
        .named_address = sandbox_plan(sandbox)->named_address,
        .input_count = (uint32_t)policy->input_count};
    INVARIANT(getrandom(request.seed, sizeof request.seed, 0) == sizeof request.seed);
    for (size_t i = 0; i < policy->input_count; i++)
        request.inputs[i] =
            (struct setup_input){policy->inputs[i].path, policy->inputs[i].owner ?: request.user};
    for (size_t i = 0; i < policy->tripwires.canary_count; i++) {
        const char *path = policy->tripwires.canaries[i].path;
        const char *owner = owner_beside(&request, path);
        request.inputs[request.input_count++] = (struct setup_input){path, owner};
    }
    for (size_t i = 0; i < policy->output_count; i++)
        if (policy->outputs[i].path)
            string_list_add(&request.output_folders, policy->outputs[i].path);
    for (size_t i = 0; i < policy->network.link_count; i++)
        if (policy->network.links[i].fixed.address)
            request.fixed[request.fixed_count++] = policy->network.links[i].fixed;
    request.has_share_device = policy->has_share_device;
    for (const struct policy_share *share = policy->shares;
         share < policy->shares + policy->share_count; share++)
        request.shares[request.share_count++] =
            (struct setup_share){share->path, share->owner ?: request.user, share->is_writable};
    setup_request_encode(&request, body);
    string_list_free(&request.output_folders);
}

static bool set_up(struct sandbox *sandbox, struct outcome *failure)
{
    AUTO_BUFFER struct buffer body = {0};
    struct remote_job job;
    encode_setup(sandbox, &body);
    sandbox_begin_job(sandbox, &job, MESSAGE_SETUP, &body, NO_ENDPOINTS);
    bool answered = boot_await(sandbox, &job, failure);
    sandbox_end_job(sandbox, &job);
    if (!answered)
        return false;
    sandbox_send_clock(sandbox);
    job.result.end = job_result_status(&job.result) == 0 ? JOB_EXITED : JOB_FAILED;
    *failure = outcome_of_job(&job.result, sandbox_plan(sandbox)->policy->memory);
    return job.result.end == JOB_EXITED;
}

static int make_scratch_disk(const struct sandbox_plan *plan, struct error *error)
{
    if (!plan->origin.history)
        return scratch_disk_make(plan->policy->disk, error);
    AUTO_CLOSE int disk = scratch_file_make(error);
    return disk >= 0 && (part_flatten(plan->origin.scratch, disk) ||
                         fail_errno(error, "cannot copy the writable disk"))
               ? descriptor_take(&disk)
               : -1;
}

/* With `saved_disk`, the machine is no template, and its next save builds on the two. */
static bool start_vm(struct sandbox *sandbox, const char *from, int frozen, int saved_disk,
                     struct error *error)
{
    const struct sandbox_plan *plan = sandbox_plan(sandbox);
    const struct tripwires *tripwires = sandbox_tripwires(sandbox);
    struct layering *layering = sandbox_layering(sandbox);
    int scratch = sandbox_life(sandbox)->scratch_disk;
    struct vm_files files = {plan->kvm,
                             &plan->kernel,
                             frozen,
                             plan->image.fd,
                             scratch,
                             plan->input_disk,
                             sandbox_gateway(sandbox)->parts.frames,
                             plan->kernel.modules,
                             sandbox_shares(sandbox)->requests};
    struct vm_duties duties = {
        .takes_orders = plan->name || tripwires_need_orders(tripwires),
        .holds_faults = tripwires->tally.wire_count > 0,
        .watched = tripwires->watch.fd,
        .watched_count = tripwires->watch.table.count,
        .awaits_greeting = plan->origin.is_as_is && frozen == plan->origin.machine,
        .is_on_trial = frozen >= 0 && saved_disk < 0,
        .logs_writes = plan->name && saved_disk >= 0,
        .written_blocks = plan->name ? &layering->written_blocks : NULL,
        .rates = plan->policy->rates,
        .examined = plan->examined,
    };
    /* The log reaches the disk while the guest starts, and before it is given anything to do. */
    return (!plan->name || layering_begin(layering, saved_disk < 0 ? -1 : frozen, saved_disk,
                                          plan->policy->disk, error)) &&
           sandbox_record(sandbox, "boot", json_pack("{ss}", "from", from), error) &&
           sandbox_start_vm(sandbox, &plan->machine, &files, duties, error) &&
           sandbox_sync_log(sandbox, error);
}

static bool run_machine(struct sandbox *sandbox, const char *from, int frozen, int saved_disk,
                        struct outcome *failure)
{
    struct error error;
    if (!start_vm(sandbox, from, frozen, saved_disk, &error)) {
        *failure = outcome_of_error(&error);
        return false;
    }
    if (!boot_await(sandbox, NULL, failure) ||
        (!sandbox_plan(sandbox)->stays_frozen && !set_up(sandbox, failure)))
        return false;
    sandbox_enter(sandbox, PHASE_RUNNING);
    return true;
}

static bool launch(struct sandbox *sandbox, const char *from, int frozen, struct outcome *failure)
{
    struct error error;
    int scratch = make_scratch_disk(sandbox_plan(sandbox), &error);
    sandbox_begin_life(sandbox, from, scratch);
    if (scratch < 0)
        *failure = outcome_of_error(&error);
    return scratch >= 0 &&
           run_machine(sandbox, from, frozen, sandbox_plan(sandbox)->origin.scratch, failure);
}

bool sandbox_boot_checkpoint(struct sandbox *sandbox, int machine, int disk,
                             struct outcome *failure)
{
    return run_machine(sandbox, "checkpoint", machine, disk, failure);
}

static bool may_be_damage(struct sandbox *sandbox, const struct outcome *failure)
{
    return failure->kind == OUTCOME_GUEST_CRASH ||
           (sandbox_vm_end(sandbox) && failure->kind != OUTCOME_STOPPED && !failure->by_kill &&
            sandbox_tripwires(sandbox)->fate < FATE_KILL);
}

static bool boot_from_template(struct sandbox *sandbox, struct error *why_cold,
                               struct outcome *failure)
{
    AUTO_TEMPLATE struct template template =
        template_for(&sandbox_plan(sandbox)->machine, &sandbox_plan(sandbox)->kernel);
    for (int tries = 0; tries < 2; tries++) {
        *failure = (struct outcome){0};
        AUTO_CLOSE int frozen = sandbox_obtain_template(sandbox, &template, failure);
        if (frozen < 0 && templating_was_final(sandbox, failure))
            return false;
        if (frozen < 0)
            break;
        if (launch(sandbox, "template", frozen, failure))
            return true;
        struct error error;
        if (sandbox_phase(sandbox) != PHASE_BOOTING || !may_be_damage(sandbox, failure) ||
            !sandbox_record(sandbox, "template_dropped", outcome_json(failure), &error))
            return false;
        sandbox_drop_vm(sandbox);
        template_drop(&template, frozen);
    }
    /* With no reason, another process is still making it. */
    *why_cold = failure->reason;
    return launch(sandbox, "cold", -1, failure);
}

bool sandbox_boot(struct sandbox *sandbox, struct error *why_cold, struct outcome *failure)
{
    const struct sandbox_plan *plan = sandbox_plan(sandbox);
    if (plan->origin.history)
        return launch(sandbox, plan->origin.is_fork ? "fork" : "snapshot", plan->origin.machine,
                      failure);
    bool is_linux = plan->kernel.release;
    if (plan->is_cold || !plan->policy->shares_templates || !is_linux)
        return launch(sandbox, "cold", -1, failure);
    return boot_from_template(sandbox, why_cold, failure);
}
