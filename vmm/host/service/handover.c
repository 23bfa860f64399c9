#include "host/service/handover.h"

static void carry_map(struct carrier *carrier, struct extent_map *map)
{
    if (carrier->is_packing) {
        AUTO_BUFFER struct buffer encoded = {0};
        extent_map_encode(map, &encoded);
        carry_bytes(carrier, buffer_bytes(&encoded), encoded.length);
        return;
    }
    struct cursor encoded = cursor_part(&carrier->rest, cursor_u64(&carrier->rest));
    *map = (struct extent_map){0};
    carrier->rest.failed |= !extent_map_decode(&encoded, map);
}

static void carry_inputs(struct carrier *carrier, struct sandbox_plan *plan)
{
    FOR_EACH_CARRIED (carrier, input, plan->inputs, plan->input_count) {
        carry_texts(carrier, &input->name, &input->path, NULL);
        carry_lists(carrier, &input->withheld, &input->skipped_paths, &input->idle_patterns, NULL);
        carry_map(carrier, &input->map);
        FOR_EACH_CARRIED (carrier, file, input->keys.files, input->keys.count)
            carry_texts(carrier, &file->path, &file->what, &file->commit, &file->within, NULL);
    }
}

static void carry_plan(struct carrier *carrier, struct sandbox_plan *plan)
{
    struct image *image = &plan->image;
    struct kernel *kernel = &plan->kernel;
    carry_policy(carrier, &plan->policy);
    carry_tripwires(carrier, &plan->imposed);
    carry_inputs(carrier, plan);
    carry_texts(carrier, &plan->name, &plan->group, &plan->user, &plan->hostname,
                &plan->cgroup.path, &kernel->release, &image->source, &image->user, &image->folder,
                &plan->recording_path, &plan->audit.path, &plan->audit.member, NULL);
    carry_lists(carrier, &plan->labels, &plan->ceilings, &plan->secrets, &image->environment,
                &image->entrypoint, &image->command, NULL);
    carry_json(carrier, &plan->origin.history);
    carry_json(carrier, &plan->lineage);
    const int fds[] = {plan->cgroup.fd,
                       plan->kvm,
                       kernel->fd,
                       kernel->initramfs,
                       kernel->modules,
                       image->fd,
                       plan->input_disk,
                       plan->recording,
                       plan->origin.machine,
                       plan->origin.scratch,
                       plan->audit.fd,
                       plan->audit.shared_file,
                       plan->gateway.frames,
                       plan->shares.requests,
                       plan->shares.server.control};
    carry_descriptors(carrier, fds, COUNT_OF(fds));
    carry_descriptors(carrier, plan->examined.disks, plan->examined.count);
    carry_descriptors(carrier, plan->gateway.links, plan->gateway.link_count);
    for (struct helper *half = plan->gateway.halves; half < plan->gateway.halves + HALF_COUNT;
         half++) {
        carry_texts(carrier, &half->program, NULL);
        carry_descriptors(carrier, &half->control, 1);
        half->cgroup = &plan->cgroup;
    }
    struct shares *shares = &plan->shares;
    shares->served = carry_array(carrier, shares->served, shares->count * sizeof *shares->served);
    carry_texts(carrier, &shares->server.program, NULL);
    shares->server.cgroup = &plan->cgroup;
    if (!carrier->is_packing)
        plan->audit.shared = NULL;
}

void carry_duty(struct carrier *carrier, struct duty *duty)
{
    struct service *service = &duty->service;
    struct command_options *command = &duty->command;
    CARRY(carrier, *duty);
    carry_plan(carrier, &service->run.plan);
    carry_texts(carrier, &command->entrypoint, &command->folder, &command->user, NULL);
    carry_lists(carrier, &command->arguments, &command->environment, NULL);
    const int fds[] = {service->registry,
                       service->entry,
                       service->listener,
                       service->journal.file,
                       service->journal.pipe[0],
                       service->journal.pipe[1],
                       duty->result_file,
                       duty->news,
                       duty->tether};
    carry_descriptors(carrier, fds, COUNT_OF(fds));
}
