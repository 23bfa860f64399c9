#include "jailed/dockerfile/stages.h"

#include <string.h>

#include "jailed/dockerfile/draft.h"
#include "jailed/dockerfile/words.h"
#include "lib/base/architecture.h"
#include "lib/formats/json.h"

#define PLATFORM "linux/" ARCHITECTURE_IN_IMAGES
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* A FROM and what follows it. */
struct section {
    const struct instruction *first, *end;
    struct string_list words; /* the base, and perhaps AS and a name */
    struct draft draft;       /* its config is NULL until the stage is needed */
    uint32_t index;           /* in the plan */
};

struct planning {
    const json_t *request;
    struct dockerfile file;
    struct draft top; /* of the ARGs above the first FROM */
    struct section *sections;
    size_t count;
    size_t current; /* only those before it can be referred to */
    struct build_plan *plan;
    char **needed;
    bool error_has_line;
};

static bool at_line(struct planning *planning, const struct instruction *instruction)
{
    if (!planning->error_has_line)
        error_prepend(planning->top.error, "line %u", instruction->line);
    planning->error_has_line = true;
    return false;
}

/* The latest of that name before `end`. */
static struct section *find_section(const struct planning *planning, const char *name, size_t end)
{
    while (end-- > 0)
        if (planning->sections[end].words.count == 3 &&
            strcasecmp(planning->sections[end].words.items[2], name) == 0)
            return &planning->sections[end];
    return NULL;
}

/* Takes the stage's parts. */
static bool add_to_plan(struct planning *planning, struct build_stage *stage, uint32_t *index)
{
    struct build_plan *plan = planning->plan;
    *index = (uint32_t)plan->stage_count;
    *ARRAY_PUSH(plan->stages, plan->stage_count) = *stage;
    *stage = (struct build_stage){0};
    return *index < BUILD_STAGES_MAX ||
           fail(planning->top.error, "a build has at most %d stages and images; use fewer",
                BUILD_STAGES_MAX);
}

static const json_t *config_of_image(struct planning *planning, const char *name)
{
    const json_t *config = json_object_get(json_object_get(planning->request, "images"), name);
    if (!config)
        *planning->needed = heap_string(name);
    return config;
}

static bool start_from_image(struct planning *planning, struct draft *draft, const char *name)
{
    bool is_empty = strcmp(name, "scratch") == 0;
    const json_t *config = is_empty ? NULL : config_of_image(planning, name);
    const json_t *list = json_object_get(config, "Env");
    draft->stage.image = heap_string(is_empty ? "" : name);
    draft->config = json_deep_copy(config) ?: json_object();
    draft->variables = json_pack("{ss}", "PATH", DEFAULT_PATH);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *variable = json_string_value(json_array_get(list, i)) ?: "";
        size_t length = strcspn(variable, "=");
        if (variable[length])
            json_object_setn_new(draft->variables, variable, length,
                                 json_string(variable + length + 1));
    }
    json_object_set_new(draft->config, "Env", json_copy(draft->variables));
    return is_empty || config;
}

static bool work_through(struct planning *planning, struct section *section);

static bool start_from_base(struct planning *planning, struct section *section)
{
    struct draft *draft = &section->draft;
    planning->top.instruction = section->first;
    AUTO_FREE char *platform = draft_flag(&planning->top, "platform");
    AUTO_FREE char *name = platform ? draft_expand(&planning->top, section->words.items[0]) : NULL;
    if (!name)
        return false;
    if (!*name)
        return fail(draft->error,
                    "FROM names no image; give its ARG a value, above the first FROM");
    AUTO_FREE char *word = heap_format(" %s ", platform);
    if (*platform && !strstr(" linux " ARCHITECTURE_IN_IMAGES " " PLATFORM " " PLATFORM
                             "/" ARCHITECTURE_BASELINE " linux/" ARCHITECTURE_IN_KERNELS " ",
                             word))
        return fail(draft->error, "a guest here is " PLATFORM ", not %.40s; remove --platform",
                    platform);
    struct section *base = find_section(planning, name, planning->current);
    if (!base)
        return start_from_image(planning, draft, name);
    if (!work_through(planning, base))
        return false;
    const struct build_stage *parent = &planning->plan->stages[base->index];
    draft->stage.image = heap_string(parent->image);
    draft->stage.parent = base->index;
    draft->earlier_steps = base->draft.earlier_steps + parent->step_count;
    draft->config = json_deep_copy(base->draft.config);
    draft->variables = json_copy(base->draft.variables);
    return true;
}

static bool apply_triggers(struct draft *draft)
{
    json_auto_t *triggers = json_incref(json_object_get(draft->config, "OnBuild"));
    json_object_set_new(draft->config, "OnBuild", json_array());
    for (size_t i = 0; i < json_array_size(triggers); i++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_DOCKERFILE struct dockerfile trigger = {0};
        buffer_add_text(&text, json_string_value(json_array_get(triggers, i)) ?: "");
        if (!dockerfile_read(&text, &trigger, draft->error) ||
            (trigger.count > 0 && !draft_apply(draft, trigger.instructions)))
            return fail_within(draft->error, "the base's ONBUILD");
    }
    return true;
}

static bool work_through(struct planning *planning, struct section *section)
{
    struct draft *draft = &section->draft;
    if (draft->config)
        return true;
    size_t asker = planning->current;
    planning->current = (size_t)(section - planning->sections);
    *draft = (struct draft){.planning = planning,
                            .stage.parent = NO_STAGE,
                            .given = planning->top.given,
                            .global = planning->top.variables,
                            .escape = planning->top.escape,
                            .error = planning->top.error};
    draft->stage.name = section->words.count == 3 ? heap_string(section->words.items[2])
                                                  : heap_format("stage-%zu", planning->current);
    if (!start_from_base(planning, section) || !apply_triggers(draft))
        return at_line(planning, section->first);
    for (const struct instruction *next = section->first + 1; next < section->end; next++)
        if (!draft_apply(draft, next))
            return at_line(planning, next);
    planning->current = asker;
    return add_to_plan(planning, &draft->stage, &section->index);
}

bool planning_find_source(struct planning *planning, const char *name, uint32_t *index)
{
    bool is_number = !name[strspn(name, "0123456789")];
    size_t number = is_number ? strtoul(name, NULL, 10) : SIZE_MAX;
    struct section *section = number < planning->current
                                  ? &planning->sections[number]
                                  : find_section(planning, name, planning->current);
    if (section) {
        bool done = work_through(planning, section);
        *index = section->index;
        return done;
    }
    if (is_number || find_section(planning, name, planning->count))
        return fail(planning->top.error, "no stage above this one is %.80s; move it up", name);
    for (*index = 0; *index < planning->plan->stage_count; ++*index) {
        const struct build_stage *stage = &planning->plan->stages[*index];
        if (strcmp(stage->image, name) == 0 && stage->parent == NO_STAGE && !stage->step_count)
            return true;
    }
    return config_of_image(planning, name) &&
           add_to_plan(
               planning,
               &(struct build_stage){heap_string(name), heap_string(name), .parent = NO_STAGE},
               index);
}

static bool take_instruction(struct planning *planning, const struct instruction *instruction)
{
    struct error *error = planning->top.error;
    if (!instruction_check(instruction, error))
        return false;
    if (strcmp(instruction->verb, "FROM") == 0) {
        struct section *section = ARRAY_PUSH(planning->sections, planning->count);
        struct string_list *words = &section->words;
        section->first = instruction;
        words_split(instruction->rest, 0, words);
        if (words->count != 1 && (words->count != 3 || strcasecmp(words->items[1], "AS") != 0))
            return fail(error, "write FROM IMAGE or FROM IMAGE AS NAME, with no comment after it");
        if (planning->count > BUILD_STAGES_MAX)
            return fail(error, "a Dockerfile has at most %d stages; use fewer", BUILD_STAGES_MAX);
    }
    if (planning->count == 0)
        return strcmp(instruction->verb, "ARG") == 0
                   ? draft_apply(&planning->top, instruction)
                   : fail(error, "only ARG can stand above the first FROM; move this down");
    planning->sections[planning->count - 1].end = instruction + 1;
    return true;
}

static json_t *automatic_arguments(const char *target)
{
    return json_pack("{ss ss ss ss ss ss ss ss ss}", "BUILDPLATFORM", PLATFORM, "BUILDOS", "linux",
                     "BUILDARCH", ARCHITECTURE_IN_IMAGES, "BUILDVARIANT", "", "TARGETPLATFORM",
                     PLATFORM, "TARGETOS", "linux", "TARGETARCH", ARCHITECTURE_IN_IMAGES,
                     "TARGETVARIANT", "", "TARGETSTAGE", *target ? target : "default");
}

static char *config_text(json_t *config)
{
    json_t *list = json_array(), *value;
    const char *name;
    json_object_foreach(json_object_get(config, "Env"), name, value)
    {
        json_array_append_new(list, json_sprintf("%s=%s", name, json_string_value(value)));
    }
    json_object_set_new(config, "Env", list);
    return json_dumps(config, JSON_COMPACT);
}

static void planning_free(struct planning *planning)
{
    for (struct section *at = planning->sections; at < planning->sections + planning->count; at++) {
        string_list_free(&at->words);
        json_decref(at->draft.config);
        json_decref(at->draft.variables);
        build_stage_free(&at->draft.stage);
    }
    free(planning->sections);
    json_decref(planning->top.variables);
    dockerfile_free(&planning->file);
}

bool plan_dockerfile(struct buffer *text, const json_t *request, struct build_plan *plan,
                     char **needed, struct error *error)
{
    const char *target = record_text(request, "target");
    __attribute__((cleanup(planning_free))) struct planning planning = {
        .request = request,
        .top = {.variables = automatic_arguments(target),
                .given = json_object_get(request, "arguments"),
                .error = error},
        .plan = plan,
        .needed = needed};
    if (!dockerfile_read(text, &planning.file, error))
        return false;
    planning.top.escape = planning.file.escape;
    for (size_t i = 0; i < planning.file.count; i++)
        if (!take_instruction(&planning, &planning.file.instructions[i]))
            return at_line(&planning, &planning.file.instructions[i]);
    if (planning.count == 0)
        return fail(error, "it has no FROM; begin it with one");
    struct section *last = *target ? find_section(&planning, target, planning.count)
                                   : &planning.sections[planning.count - 1];
    if (!last)
        return fail(error, "it has no stage %.80s; give --target a name that follows an AS",
                    target);
    return work_through(&planning, last) && (plan->config = config_text(last->draft.config));
}
