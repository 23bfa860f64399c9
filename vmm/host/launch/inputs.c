#include "host/launch/inputs.h"

#include <string.h>

#include "host/inputs/canary.h"
#include "host/inputs/input_disk.h"
#include "host/inputs/packed_cache.h"
#include "host/launch/records.h"
#include "host/sandbox/scratch_disk.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/formats/mosaic_making.h"
#include "lib/policy/tripwire_sections.h"
#include "lib/protocol/staging.h"

static bool report_input(struct sandbox_plan *plan, uint32_t index, struct error *error)
{
    const struct policy_input *input = &plan->policy->inputs[index];
    struct packed_input *packed = &plan->inputs[index];
    packed->name = heap_string(input->name);
    packed->path = heap_string(input->path);
    for (size_t i = 0; i < packed->idle_patterns.count; i++)
        say("[input %s]: `exclude = %s` matches nothing", input->name,
            packed->idle_patterns.items[i]);
    for (size_t i = 0; i < packed->skipped_paths.count; i++)
        say("[input %s]: left out %s, which is a socket, a pipe or a device", input->name,
            packed->skipped_paths.items[i]);
    if (packed->skipped > packed->skipped_paths.count)
        say("[input %s]: left out %llu of those in all", input->name,
            (unsigned long long)packed->skipped);
    return record_input(&plan->audit, packed, error);
}

static struct packed_input *name_canary(struct sandbox_plan *plan, size_t index)
{
    const struct policy_canary *canary = &plan->policy->tripwires.canaries[index];
    struct packed_input *packed = &plan->inputs[plan->policy->input_count + index];
    packed->name = heap_format(CANARY_PREFIX "%s", canary->name);
    packed->path = heap_string(canary->path);
    return packed;
}

static bool pack_canary(struct sandbox_plan *plan, struct erofs_writer *disk, size_t index,
                        struct error *error)
{
    const struct policy_canary *canary = &plan->policy->tripwires.canaries[index];
    for (size_t i = 0; i < plan->policy->input_count; i++) {
        const struct packed_input *input = &plan->inputs[i];
        if (path_within(canary->path, input->path) &&
            extent_map_find(&input->map, canary->path + strlen(input->path) + 1))
            return fail(error, "[canary %s] would hide a file of [input %s]; `exclude` that there",
                        canary->name, input->name);
    }
    return canary_pack(disk, (uint32_t)(plan->policy->input_count + index), &canary->text,
                       name_canary(plan, index)) ||
           fail_errno(error, "cannot write the input disk");
}

static bool pack_anew(struct sandbox_plan *plan, const struct input_source *sources,
                      const char *entry, struct error *error)
{
    const struct policy *policy = plan->policy;
    AUTO_CLOSE int file = scratch_file_make(error);
    if (file < 0)
        return false;
    __attribute__((cleanup(erofs_free))) struct erofs_writer disk = erofs_begin(file);
    /* A distribution's kernel looks for partition tables there, which would count as reading files.
     */
    enum { PROBED_SIZE = 64 << 10 };
    if (plan->kernel.is_users)
        disk.next_block = PROBED_SIZE / EROFS_BLOCK;
    for (uint32_t i = 0; i < policy->input_count; i++) {
        if (!input_disk_add(&disk, i, &sources[i], &plan->inputs[i], error))
            return fail_within(error, "[input %s]", policy->inputs[i].name);
        if (!report_input(plan, i, error))
            return false;
    }
    for (size_t i = 0; i < policy->tripwires.canary_count; i++)
        if (!pack_canary(plan, &disk, i, error))
            return false;
    /* The monitor gets a descriptor that cannot write. */
    plan->input_disk = erofs_finish(&disk) ? reopen_read_only(file) : -1;
    if (plan->input_disk < 0)
        return fail_errno(error, "cannot write the input disk");
    if (entry)
        packed_cache_keep(entry, file, plan->inputs, plan->input_count);
    return true;
}

/* Each run has canaries of its own, which are laid over those of the disk that was kept. */
static bool renew_canaries(struct sandbox_plan *plan, struct error *error)
{
    const struct tripwire_policy *tripwires = &plan->policy->tripwires;
    struct piece pieces[POLICY_SECTIONS_MAX];
    AUTO_CLOSE int file = scratch_file_make(error), kept = descriptor_take(&plan->input_disk);
    AUTO_MOSAIC struct mosaic disk = {0};
    if (file < 0)
        return false;
    bool is_written = mosaic_open(&disk, kept);
    for (size_t i = 0; is_written && i < tripwires->canary_count; i++) {
        struct packed_input *packed = name_canary(plan, i);
        pieces[i] = (struct piece){.offset = packed->map.extents->offset, .size = packed->bytes};
        is_written = canary_renew(file, &tripwires->canaries[i].text, packed);
    }
    return (is_written && mosaic_lay(&disk, file, pieces, tripwires->canary_count) &&
            (plan->input_disk = mosaic_bundle(&disk)) >= 0) ||
           fail_errno(error, "cannot write the input disk");
}

static void describe_variant(const struct sandbox_plan *plan, struct buffer *variant)
{
    const struct policy *policy = plan->policy;
    buffer_put_u32(variant, plan->kernel.is_users);
    for (size_t i = 0; i < policy->tripwires.canary_count; i++) {
        buffer_put_string(variant, policy->tripwires.canaries[i].path);
        buffer_put_strings(variant, &policy->tripwires.canaries[i].text);
        /* Where the inputs lie decides whether it would hide a file. */
        for (size_t j = 0; j < policy->input_count; j++)
            buffer_put_string(variant, policy->inputs[j].path);
    }
}

static bool pack_all(struct sandbox_plan *plan, const struct string_list *reserved,
                     struct error *error)
{
    const struct policy *policy = plan->policy;
    struct input_source sources[POLICY_SECTIONS_MAX];
    AUTO_FREE char *entry = NULL;
    if (policy->input_count + policy->tripwires.canary_count == 0)
        return true;
    if (!canaries_have_room(policy, error))
        return false;
    for (size_t i = 0; i < policy->input_count; i++) {
        sources[i] =
            input_source_of(&policy->inputs[i], policy->inputs[i].from, reserved, plan->waivers);
        sources[i].secrets = &plan->secrets;
    }
    while (plan->input_count < policy->input_count + policy->tripwires.canary_count)
        *ARRAY_PUSH(plan->inputs, plan->input_count) = (struct packed_input){0};
    AUTO_BUFFER struct buffer variant = {0};
    describe_variant(plan, &variant);
    if (policy->shares_templates)
        plan->input_disk = packed_cache_find(
            &(struct packing){sources, policy->input_count, &variant, plan->input_count},
            plan->inputs, &entry);
    if (plan->input_disk < 0)
        return pack_anew(plan, sources, entry, error);
    for (uint32_t i = 0; i < policy->input_count; i++)
        if (!report_input(plan, i, error))
            return false;
    return policy->tripwires.canary_count == 0 || renew_canaries(plan, error);
}

static bool holds_canary(const struct sandbox_plan *plan, const struct policy_canary *canary)
{
    for (size_t i = 0; i < plan->input_count; i++)
        if (strcmp(canary_name_of(&plan->inputs[i]) ?: "", canary->name) == 0 &&
            strcmp(plan->inputs[i].path, canary->path) == 0)
            return true;
    return false;
}

static bool record_held(struct sandbox_plan *plan, struct error *error)
{
    const struct tripwire_policy *tripwires = &plan->policy->tripwires;
    for (size_t i = 0; i < tripwires->canary_count; i++)
        if (!holds_canary(plan, &tripwires->canaries[i]))
            return fail(
                error,
                "the snapshot has no [canary %s] at %s, and a restored sandbox takes no new "
                "disk; remove the section",
                tripwires->canaries[i].name, tripwires->canaries[i].path);
    for (size_t i = 0; i < plan->input_count; i++)
        if (!canary_name_of(&plan->inputs[i]) &&
            !record_input(&plan->audit, &plan->inputs[i], error))
            return false;
    return true;
}

bool inputs_prepare(struct sandbox_plan *plan, const struct string_list *reserved,
                    struct error *error)
{
    return plan->origin.history ? record_held(plan, error) : pack_all(plan, reserved, error);
}
