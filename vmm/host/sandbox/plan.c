#include "host/sandbox/plan.h"

#include "lib/base/descriptor.h"

void sandbox_plan_drop_origin(struct sandbox_plan *plan)
{
    descriptor_close(&plan->origin.machine);
    descriptor_close(&plan->origin.scratch);
    json_object_clear(plan->origin.history);
}

void sandbox_plan_close(struct sandbox_plan *plan)
{
    sandbox_plan_drop_origin(plan);
    json_decref(plan->origin.history);
    cgroup_remove(&plan->cgroup);
    tripwire_policy_free(&plan->imposed);
    string_list_free(&plan->ceilings);
    string_list_free(&plan->secrets);
    for (size_t i = 0; i < plan->input_count; i++)
        packed_input_free(&plan->inputs[i]);
    free(plan->inputs);
    free(plan->hostname);
    json_decref(plan->lineage);
    descriptor_close(&plan->input_disk);
    descriptor_close(&plan->recording);
    free(plan->recording_path);
    image_close(&plan->image);
    kernel_close(&plan->kernel);
    descriptor_close(&plan->kvm);
}
