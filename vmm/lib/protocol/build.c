#include "lib/protocol/build.h"

static void encode_step(const struct build_step *step, struct buffer *to)
{
    buffer_put_string(to, step->text);
    buffer_put_string(to, step->order);
    buffer_put_u32(to, step->mounts_cache);
    buffer_put_u32(to, (uint32_t)step->source_count);
    for (size_t i = 0; i < step->source_count; i++) {
        buffer_put_u32(to, step->sources[i].kind);
        buffer_put_u32(to, step->sources[i].stage);
        buffer_put_strings(to, &step->sources[i].words);
    }
}

void build_plan_encode(const struct build_plan *plan, struct buffer *to)
{
    buffer_put_string(to, plan->config);
    for (size_t i = 0; i < plan->stage_count; i++) {
        const struct build_stage *stage = &plan->stages[i];
        buffer_put_string(to, stage->name);
        buffer_put_string(to, stage->image);
        buffer_put_u32(to, stage->parent);
        buffer_put_u32(to, (uint32_t)stage->step_count);
        for (size_t j = 0; j < stage->step_count; j++)
            encode_step(&stage->steps[j], to);
    }
}

static bool decode_step(struct cursor *from, struct build_step *step, size_t earlier_stages)
{
    step->text = heap_string(cursor_string(from));
    step->order = heap_string(cursor_string(from));
    step->mounts_cache = cursor_u32(from);
    for (uint32_t count = cursor_u32(from); step->source_count < count;) {
        struct build_source *source = ARRAY_PUSH(step->sources, step->source_count);
        uint32_t kind = cursor_u32(from);
        source->kind = kind;
        source->stage = cursor_u32(from);
        cursor_strings(from, &source->words);
        if (from->failed || kind > SOURCE_FETCHED || source->words.count == 0 ||
            (kind == SOURCE_STAGE && source->stage >= earlier_stages))
            return false;
    }
    return !from->failed;
}

bool build_plan_decode(struct cursor *from, struct build_plan *plan)
{
    size_t depths[BUILD_STAGES_MAX];
    plan->config = heap_string(cursor_string(from));
    for (size_t index = 0; index < BUILD_STAGES_MAX && !from->failed && from->left; index++) {
        struct build_stage *stage = ARRAY_PUSH(plan->stages, plan->stage_count);
        stage->name = heap_string(cursor_string(from));
        stage->image = heap_string(cursor_string(from));
        stage->parent = cursor_u32(from);
        uint32_t count = cursor_u32(from);
        if (stage->parent != NO_STAGE && stage->parent >= index)
            return false;
        depths[index] = (size_t)count + (stage->parent == NO_STAGE ? 0 : depths[stage->parent]);
        if (depths[index] > BUILD_STEPS_MAX)
            return false;
        while (stage->step_count < count)
            if (!decode_step(from, ARRAY_PUSH(stage->steps, stage->step_count), index))
                return false;
    }
    return cursor_finished(from) && plan->stage_count > 0;
}

static void free_step(struct build_step *step)
{
    for (size_t i = 0; i < step->source_count; i++)
        string_list_free(&step->sources[i].words);
    free(step->sources);
    free(step->text);
    free(step->order);
}

void build_stage_free(struct build_stage *stage)
{
    for (size_t i = 0; i < stage->step_count; i++)
        free_step(&stage->steps[i]);
    free(stage->steps);
    free(stage->name);
    free(stage->image);
}

void build_plan_free(struct build_plan *plan)
{
    for (size_t i = 0; i < plan->stage_count; i++)
        build_stage_free(&plan->stages[i]);
    free(plan->stages);
    free(plan->config);
    *plan = (struct build_plan){0};
}
