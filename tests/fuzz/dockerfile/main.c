/* A Dockerfile, from its text to the plan that `cordon` reads. Each line is also tried as one of a
 * .dockerignore. */
#include "../fuzz.h"
#include "jailed/dockerfile/stages.h"
#include "lib/context/exclusions.h"

void fuzz_prepare(void)
{
}

static void judge_plan(const struct build_plan *plan)
{
    AUTO_BUFFER struct buffer encoded = {0};
    struct build_plan decoded = {0};
    build_plan_encode(plan, &encoded);
    struct cursor bytes = cursor_of(&encoded);
    PROPERTY(build_plan_decode(&bytes, &decoded), "a plan is in order, and within the limits");
    for (size_t i = 0; i < decoded.stage_count; i++) {
        for (size_t j = 0; j < decoded.stages[i].step_count; j++) {
            json_auto_t *order = json_loads(decoded.stages[i].steps[j].order, 0, NULL);
            PROPERTY(json_object_get(order, "do"), "each step has an order");
            MILESTONE("a step is planned");
        }
    }
    build_plan_free(&decoded);
}

static void try_planning(struct cursor input)
{
    json_auto_t *request = json_pack("{s{ss} s{s{s[s] s[s]}}}", "arguments", "GIVEN", "a b",
                                     "images", "base", "Env", "A=1", "OnBuild", "RUN true");
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *needed = NULL;
    struct build_plan plan = {0};
    struct error error = {""};
    buffer_add(&text, input.bytes, input.left);
    if (plan_dockerfile(&text, request, &plan, &needed, &error))
        judge_plan(&plan);
    else
        PROPERTY(*error.message, "a refusal says why");
    build_plan_free(&plan);
    struct cursor forged = input;
    build_plan_decode(&forged, &plan);
    build_plan_free(&plan);
}

static void try_ignoring(struct cursor line)
{
    AUTO_FREE char *pattern = heap_format("%.*s", (int)line.left, line.bytes);
    AUTO_STRINGS struct string_list patterns = {0};
    exclusions_add(&patterns, pattern);
    PROPERTY(!exclusions_cover(&patterns, "a/b") || exclusions_cover(&patterns, "a/b/c"),
             "what is in a folder is left out with it");
    exclusions_may_spare(&patterns, "a");
}

void fuzz_one(struct cursor input)
{
    try_planning(input);
    while (input.left > 0)
        try_ignoring(draw_line(&input));
}
