#include "jailed/dockerfile/draft.h"

#include <string.h>

#include "jailed/dockerfile/words.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"

static const struct kind {
    const char *verb;
    bool (*apply)(struct draft *); /* NULL if a sandbox has no use for what it says */
    const char *flags;
} kinds[] = {
    {"ADD", apply_copy, " chown chmod link exclude checksum keep-git-dir unpack "},
    {"ARG", apply_argument, ""},
    {"CMD", apply_command, ""},
    {"COPY", apply_copy, " chown chmod link exclude from parents "},
    {"ENTRYPOINT", apply_command, ""},
    {"ENV", apply_variables, ""},
    {"EXPOSE", NULL, ""},
    {"FROM", NULL, " platform "},
    {"HEALTHCHECK", apply_health_check, " interval timeout start-period start-interval retries "},
    {"LABEL", NULL, ""},
    {"MAINTAINER", NULL, ""},
    {"ONBUILD", apply_trigger, ""},
    {"RUN", apply_run, " mount network security "},
    {"SHELL", apply_shell, ""},
    {"STOPSIGNAL", NULL, ""},
    {"USER", apply_user, ""},
    {"VOLUME", apply_volume, ""},
    {"WORKDIR", apply_folder, ""},
};

static const struct kind *find_kind(const char *verb, struct error *error)
{
    struct suggestion suggestion = {.typed = verb};
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (strcmp(kind->verb, verb) == 0)
            return kind;
        suggestion_offer(&suggestion, kind->verb);
    }
    if (suggestion.best)
        error_set(error, "there is no instruction %.40s; did you mean %s?", verb, suggestion.best);
    else
        error_set(error, "there is no instruction %.40s; does the line above lack its \\?", verb);
    return NULL;
}

bool instruction_check(const struct instruction *instruction, struct error *error)
{
    const struct kind *kind = find_kind(instruction->verb, error);
    for (size_t i = 0; kind && i < instruction->flags.count; i++) {
        const char *flag = instruction->flags.items[i];
        AUTO_FREE char *word = heap_format(" %.*s ", (int)strcspn(flag, "="), flag);
        if (!strstr(kind->flags, word))
            return fail(error, "%s has no flag --%.80s; remove it", kind->verb, flag);
    }
    return kind && (*instruction->rest || kind->apply == apply_command ||
                    fail(error, "%s has nothing after it; complete or remove it", kind->verb));
}

bool draft_apply(struct draft *draft, const struct instruction *instruction)
{
    if (!instruction_check(instruction, draft->error))
        return false;
    const struct kind *kind = find_kind(instruction->verb, draft->error);
    draft->instruction = instruction;
    return (!kind->apply || kind->apply(draft)) &&
           (draft->earlier_steps + draft->stage.step_count <= BUILD_STEPS_MAX ||
            fail(draft->error, "an image has at most %d steps that change files; join some",
                 BUILD_STEPS_MAX));
}

char *draft_expand(const struct draft *draft, const char *word)
{
    return word_expand(word, (struct scope){draft->variables, draft->escape}, draft->error);
}

void draft_flags(const struct draft *draft, const char *name, struct string_list *values)
{
    for (size_t i = 0; i < draft->instruction->flags.count; i++) {
        const char *flag = draft->instruction->flags.items[i], *sign = strchrnul(flag, '=');
        if ((size_t)(sign - flag) == strlen(name) && strncmp(flag, name, strlen(name)) == 0)
            string_list_add(values, *sign ? sign + 1 : "true");
    }
}

char *draft_flag(const struct draft *draft, const char *name)
{
    AUTO_STRINGS struct string_list values = {0};
    draft_flags(draft, name, &values);
    return draft_expand(draft, values.count ? values.items[values.count - 1] : "");
}

char *draft_path(const struct draft *draft, const char *path)
{
    AUTO_FREE char *joined = path_join(record_text(draft->config, "WorkingDir"), path);
    return path_clean(joined);
}

json_t *draft_shell_command(const struct draft *draft, const char *command)
{
    json_t *shell = json_object_get(draft->config, "Shell");
    json_t *words = json_array_size(shell) ? json_copy(shell) : json_pack("[ss]", "/bin/sh", "-c");
    json_array_append_new(words, json_string(command));
    return words;
}

struct build_step *draft_add_step(struct draft *draft)
{
    struct build_step *step = ARRAY_PUSH(draft->stage.steps, draft->stage.step_count);
    step->text = heap_string(draft->instruction->text);
    return step;
}

void step_set_order(struct build_step *step, json_t *order)
{
    step->order = json_dumps(order, JSON_COMPACT);
    json_decref(order);
}

bool draft_add_source(struct draft *draft, struct build_step *step, const char *from,
                      json_t *selection)
{
    struct build_source *source = ARRAY_PUSH(step->sources, step->source_count);
    AUTO_FREE char *word = json_dumps(selection, JSON_COMPACT);
    json_decref(selection);
    string_list_add(&source->words, word);
    source->kind = *from ? SOURCE_STAGE : SOURCE_CONTEXT;
    return !*from || planning_find_source(draft->planning, from, &source->stage);
}
