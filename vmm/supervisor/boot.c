#include "supervisor/boot.h"

#include <sys/param.h>
#include <sys/random.h>

#include "base/certificates.h"
#include "base/descriptor.h"
#include "base/path.h"
#include "image/scratch_disk.h"
#include "protocol/sparse.h"
#include "supervisor/jobs.h"
#include "supervisor/stall.h"
#include "supervisor/templating.h"

_Static_assert((int)POLICY_SECTIONS_MAX <= (int)SETUP_INPUTS_MAX, "every input reaches the guest");

/* Only a guest that is stuck takes this long, even in an emulated host under load. */
enum { BOOT_SECONDS_MAX = 120 };

bool boot_await(struct sandbox *sandbox, const struct remote_job *job, struct outcome *failure)
{
    int64_t deadline = deadline_after(BOOT_SECONDS_MAX * SECOND);
    struct stall stall =
        stall_watch(sandbox->kernel.is_users && !job ? sandbox->vm.monitor.pid : 0);
    while (job ? !job->finished : !sandbox->vm.greeted || !gateway_is_ready(&sandbox->gateway)) {
        int number = 0;
        if (vm_has_ended(&sandbox->vm))
            *failure = sandbox->vm.end;
        else if (clock_now() >= sandbox->deadline)
            *failure = outcome_of_deadline(sandbox);
        else if (clock_now() >= deadline)
            *failure = outcome_of_host(
                OUTCOME_GUEST_CRASH, "the guest did not start within %d seconds", BOOT_SECONDS_MAX);
        else if (stall_is_certain(&stall) && !sandbox->vm.greeted)
            *failure = outcome_of_host(OUTCOME_GUEST_CRASH,
                                       "the kernel halted before it had started Cordon's agent; it "
                                       "may be damaged, or need more `memory` under [machine]");
        else if (signal_stops(number = sandbox_turn(
                                  sandbox, MIN(MIN(sandbox->deadline, deadline), stall.next_look))))
            *failure = outcome_of_stop(number);
        else
            continue;
        return false;
    }
    return true;
}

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
    const struct network_policy *network = &sandbox->policy->network;
    AUTO_BUFFER struct buffer others = {0};
    if (!sandbox->gateway.ca || !sandbox->gateway.ca_is_new)
        return NULL;
    if (!sandbox->options->snapshot && (network_has_protocol(network, PROTOCOL_SNI) ||
                                        network_has_protocol(network, PROTOCOL_TCP)))
        certificates_read_bundle(&others);
    return heap_format("%s%s", sandbox->gateway.ca, buffer_text(&others));
}

static void encode_setup(const struct sandbox *sandbox, struct buffer *body)
{
    const struct policy *policy = sandbox->policy;
    AUTO_FREE char *hostname = hostname_of(policy);
    AUTO_FREE char *certificates = certificates_for(sandbox);
    bool is_named =
        !sandbox->agent_is_nameless && (!sandbox->options->is_an_engines || policy->hostname);
    bool has_outputs = policy->output_count > 0 || sandbox->options->returns_binds;
    struct setup_request request = {
        .wall_clock = clock_read(CLOCK_REALTIME),
        .user = sandbox_user(sandbox),
        .address = sandbox->gateway.network ? membership_address(&sandbox->membership) : 0,
        .ca = certificates,
        .disk_use =
            has_outputs && !sandbox->agent_is_nameless ? DISK_KEPT_CURRENT : DISK_THROWN_AWAY,
        .hostname = is_named ? hostname : NULL,
        .named_address = membership_named_address(&sandbox->membership, policy),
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
    *failure = outcome_of_job(&job.result, sandbox->policy->memory);
    return job.result.end == JOB_EXITED;
}

static bool make_scratch_disk(struct sandbox *sandbox, struct error *error)
{
    const struct snapshot *snapshot = sandbox->options->snapshot;
    descriptor_close(&sandbox->scratch_disk);
    sandbox->scratch_disk =
        snapshot ? scratch_file_make(error) : scratch_disk_make(sandbox->policy->disk, error);
    return sandbox->scratch_disk >= 0 &&
           (!snapshot || sparse_copy(snapshot->parts[PART_SCRATCH], sandbox->scratch_disk) ||
            fail_errno(error, "cannot copy the writable disk"));
}

static struct vm_duties duties_of(const struct sandbox *sandbox)
{
    const struct tripwires *tripwires = &sandbox->tripwires;
    const struct snapshot *snapshot = sandbox->options->snapshot;
    return (struct vm_duties){
        .takes_orders = sandbox->options->name || tripwires_need_orders(tripwires),
        .holds_faults = tripwires->tally.wire_count > 0,
        .watched = tripwires->watch.fd,
        .watched_count = tripwires->watch.table.count,
        .awaits_greeting = snapshot && snapshot->is_as_is,
        .rates = sandbox->policy->rates,
        .cgroup = &sandbox->cgroup,
    };
}

static bool start_vm(struct sandbox *sandbox, const char *from, int frozen, struct error *error)
{
    sandbox->booted_from = from;
    if (!make_scratch_disk(sandbox, error) ||
        !audit_log_write(&sandbox->audit, "boot", json_pack("{ss}", "from", from), error))
        return false;
    struct vm_files files = {sandbox->kvm,
                             &sandbox->kernel,
                             frozen,
                             sandbox->image.fd,
                             sandbox->scratch_disk,
                             sandbox->input_disk,
                             sandbox->gateway.frames,
                             sandbox->kernel.modules};
    sandbox->deadline = sandbox->gateway.failed ? 0 : deadline_after(sandbox->policy->time_limit);
    /* The log reaches the disk while the guest starts, and before it is given anything to do. */
    return vm_start(&sandbox->vm, &sandbox->machine, &files, duties_of(sandbox), sandbox->waivers,
                    error) &&
           audit_log_sync(&sandbox->audit, error);
}

static bool launch(struct sandbox *sandbox, const char *from, int frozen, struct outcome *failure)
{
    struct error error;
    if (!start_vm(sandbox, from, frozen, &error)) {
        *failure = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
        return false;
    }
    sandbox->vm.on_trial = frozen >= 0 && !sandbox->options->snapshot;
    bool ready = boot_await(sandbox, NULL, failure) && set_up(sandbox, failure);
    sandbox->vm.on_trial = false;
    return ready;
}

void boot_discard_vm(struct sandbox *sandbox)
{
    vm_close(&sandbox->vm);
    sandbox->vm = NO_VM;
    sandbox->job_count = 0;
    sandbox->last_job = 0;
    sandbox->deadline = NEVER;
}

static bool may_be_damage(struct sandbox *sandbox, const struct outcome *failure)
{
    return failure->kind == OUTCOME_GUEST_CRASH ||
           (vm_has_ended(&sandbox->vm) && failure->kind != OUTCOME_STOPPED && !failure->by_kill &&
            sandbox->tripwires.fate < FATE_KILL);
}

static bool boot_from_template(struct sandbox *sandbox, struct outcome *failure)
{
    AUTO_TEMPLATE struct template template = template_for(&sandbox->machine, &sandbox->kernel);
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
        if (!may_be_damage(sandbox, failure) ||
            !audit_log_write(&sandbox->audit, "template_dropped", outcome_json(failure), &error))
            return false;
        boot_discard_vm(sandbox);
        template_drop(&template, frozen);
    }
    /* With no reason, another process is still making it. */
    sandbox->why_cold = failure->reason;
    return launch(sandbox, "cold", -1, failure);
}

bool sandbox_boot(struct sandbox *sandbox, struct outcome *failure)
{
    const struct snapshot *snapshot = sandbox->options->snapshot;
    if (snapshot)
        return launch(sandbox, snapshot->path ? "snapshot" : "fork", snapshot->parts[PART_MACHINE],
                      failure);
    bool is_linux = sandbox->kernel.release;
    if (sandbox->options->cold || !sandbox->policy->shares_templates || !is_linux)
        return launch(sandbox, "cold", -1, failure);
    return boot_from_template(sandbox, failure);
}
