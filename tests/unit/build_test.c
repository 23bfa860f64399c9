#include <criterion/criterion.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/context/exclusions.h"
#include "lib/context/modes.h"
#include "lib/protocol/build.h"

static bool covers(const char *lines, const char *path)
{
    AUTO_STRINGS struct string_list patterns = {0};
    AUTO_FREE char *text = heap_string(lines);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        exclusions_add(&patterns, line);
    return exclusions_cover(&patterns, path);
}

Test(build, a_pattern_leaves_out_what_it_does_for_docker)
{
    static const struct {
        const char *lines, *path;
        bool is_left_out;
    } cases[] = {
        {"*.log", "a.log", true},
        {"*.log", "sub/a.log", false},
        {"**/*.log", "a.log", true},
        {"**/*.log", "x/y/a.log", true},
        {"**.log", "x/y/a.log", true},
        {"sub", "sub/deep/file", true},
        {"sub", "subway", false},
        {" /sub/ ", "sub/file", true},
        {"./sub/../other", "other", true},
        {"sub/**", "sub", false},
        {"sub/**", "sub/a", true},
        {"a/**/z", "a/z", true},
        {"a/**/b/z", "a/b/b/z", true},
        {"a/**/z", "a/b/y", false},
        {"*/temp?", "x/temp1", true},
        {"*/temp?", "temp1", false},
        {"*\n!keep", "keep/file", false},
        {"!keep\n*", "keep", true},
        {"sub\n! sub/a", "sub/a", false},
        {"**", ".env", true},
        {"[^a]", "b", true},
        {"\\*", "a", false},
        {"/\n.\n!\n", "a", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect(covers(cases[i].lines, cases[i].path) == cases[i].is_left_out, "%s on %s",
                  cases[i].lines, cases[i].path);
}

Test(build, a_mode_changes_as_chmod_would_change_it)
{
    static const struct {
        const char *change;
        mode_t before, after;
    } cases[] = {
        {"", S_IFREG | 0640, 0640},
        {"4755", S_IFREG | 0600, 04755},
        {"+x", S_IFREG | 0644, 0755},
        {"u+x,go-r", S_IFREG | 0644, 0700},
        {"u=rwX,go=rX", S_IFREG | 0600, 0644},
        {"u=rwX,go=rX", S_IFDIR | 0600, 0755},
        {"g=u", S_IFREG | 0750, 0770},
        {"o=", S_IFREG | 0777, 0770},
        {"g+s-w", S_IFDIR | 0775, 02755},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mode_t mode = cases[i].before;
        cr_expect(mode_change(cases[i].change, &mode), "%s", cases[i].change);
        cr_expect(mode == ((cases[i].before & S_IFMT) | cases[i].after), "%s", cases[i].change);
    }
    static const char *const wrong[] = {"8", "17777", "u", "u+x,", "+q", "rwx"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_expect(!mode_change(wrong[i], &(mode_t){0}), "%s", wrong[i]);
}

static bool is_taken(uint32_t parent, uint32_t source_stage, size_t step_count)
{
    static struct build_step steps[BUILD_STEPS_MAX + 1];
    struct build_source source = {SOURCE_STAGE, source_stage, {(char *[]){"{}"}, 1}};
    steps[0] = (struct build_step){.sources = &source, .source_count = 1};
    struct build_stage stages[] = {{.parent = NO_STAGE, .steps = steps + 1, .step_count = 1},
                                   {.parent = parent, .steps = steps, .step_count = step_count}};
    AUTO_BUFFER struct buffer bytes = {0};
    struct build_plan plan = {0};
    build_plan_encode(&(struct build_plan){stages, COUNT_OF(stages), "{}"}, &bytes);
    struct cursor cursor = cursor_over(buffer_bytes(&bytes), bytes.length);
    bool taken = build_plan_decode(&cursor, &plan);
    build_plan_free(&plan);
    steps[0] = (struct build_step){0};
    return taken;
}

Test(build, a_plan_may_refer_only_to_earlier_stages_and_have_only_so_many_steps)
{
    cr_expect(is_taken(0, 0, BUILD_STEPS_MAX - 1));
    cr_expect(!is_taken(0, 0, BUILD_STEPS_MAX));
    cr_expect(!is_taken(1, 0, 1));
    cr_expect(!is_taken(0, 1, 1));
}
