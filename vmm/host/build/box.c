#include "host/build/box.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/control/registry.h"
#include "host/images/conversion.h"
#include "host/images/external.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/status.h"
#include "lib/base/tool.h"
#include "lib/formats/json.h"
#include "lib/protocol/import.h"

enum { KEPT_INPUT = 3, KEPT_OUTPUT, MESSAGE_MAX = 1 << 20 };

static void begin_command(const struct build *build, struct string_list *words, const char *verb)
{
    AUTO_FREE char *program = place_of_builtin("cordon");
    string_list_add(words, program);
    if (build->sandboxed->emulate)
        string_list_add(words, "--emulate");
    string_list_add(words, verb);
}

static void add_flags(struct string_list *words, const char *name, const struct string_list *values)
{
    for (size_t i = 0; i < values->count; i++)
        external_add_flag(words, name, values->items[i]);
}

static void take_streams(void)
{
    if (dup2(KEPT_INPUT, STDIN_FILENO) < 0 || dup2(KEPT_OUTPUT, STDOUT_FILENO) < 0 ||
        close_range(KEPT_INPUT, KEPT_OUTPUT, 0) < 0)
        _exit(STATUS_FAILED);
}

static void release(struct stage_box *box)
{
    descriptor_close(&box->tether);
    if (box->starter > 0)
        waitpid(box->starter, NULL, 0);
    free(box->name);
    *box = NO_BOX;
}

static bool explain_refusal(int log, struct error *error)
{
    static const char prefix[] = "cordon: ";
    AUTO_BUFFER struct buffer said = {0};
    lseek(log, 0, SEEK_SET);
    read_to_end(log, MESSAGE_MAX, &said);
    while (said.length > 0 && buffer_bytes(&said)[said.length - 1] == '\n')
        said.length--;
    const char *text = buffer_text(&said), *last = text;
    for (; (text = strstr(text, prefix)); text++)
        last = text == buffer_text(&said) || text[-1] == '\n' ? text + strlen(prefix) : last;
    return fail(error, "%s", *last ? last : "its sandbox did not start");
}

/* `cordon start` prints the name once the sandbox is ready. */
static bool launch(struct build *build, struct stage_box *box, char *const *words)
{
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    AUTO_CLOSE int log = import_scratch_file(build->import, build->error);
    if (log >= 0 && pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0)
        box->starter = tool_start(words, log, (int[]){in[0], out[1]}, 2, take_streams);
    box->tether = in[1];
    AUTO_CLOSE int ready = out[0];
    descriptor_close(&in[0]);
    descriptor_close(&out[1]);
    if (box->starter <= 0)
        return fail_errno(build->error, "cannot start a sandbox");
    char name[NAME_MAX];
    if (!import_await(build->import, ready, build->error))
        return false;
    if (read(ready, name, sizeof name) > 0)
        return true;
    release(box);
    return explain_refusal(log, build->error);
}

bool stage_box_start(struct build *build, struct stage_box *box, const char *image,
                     const char *label)
{
    AUTO_STRINGS struct string_list words = {0};
    AUTO_FREE char *built = heap_format("build=%s", build->import->name);
    AUTO_FREE char *stage = heap_format("build_stage=%s", label);
    box->name = registry_invent_name("build");
    box->output_left = MIN(2 * build->policy.disk, IMPORT_BYTES_MAX);
    begin_command(build, &words, "start");
    string_list_add(&words, "--attach");
    external_add_flag(&words, "name", box->name);
    external_add_flag(&words, "image", image);
    external_add_flag(&words, "policy", build->sandboxed->policy);
    external_add_flag(&words, "record", build->sandboxed->record);
    external_add_flag(&words, "replay", build->sandboxed->replay);
    external_add_flag(&words, "label", built);
    external_add_flag(&words, "label", stage);
    add_flags(&words, "label", &build->sandboxed->labels);
    add_flags(&words, "ceiling", &build->sandboxed->ceilings);
    if (launch(build, box, words.items))
        return true;
    release(box);
    return false;
}

bool stage_box_equip(struct build *build, const struct stage_box *box)
{
    AUTO_STRINGS struct string_list words = {0};
    AUTO_FREE char *program = place_of_builtin(STEP_PROGRAM_FILE);
    AUTO_FREE char *target = heap_format("%s:" STEP_PROGRAM, box->name);
    begin_command(build, &words, "cp");
    external_add_flag(&words, "owner", "0:0");
    string_list_add(&words, program);
    string_list_add(&words, target);
    return external_run(build->import, &(struct external){words.items, .output = -1}, build->error);
}

/* `error` has the command's last line. */
static bool judge(const json_t *result, bool succeeded, struct error *error)
{
    json_int_t status = json_integer_value(json_object_get(result, "exit_code"));
    const char *reason = record_text(result, "reason");
    if (json_is_true(json_object_get(result, "output_cut")))
        return fail(error, "its files passed `output` under [limits]; raise that, or remove it");
    if (succeeded || !*record_text(result, "outcome") || !status)
        return succeeded;
    if (*reason)
        return fail(error, "%s", reason);
    return status != STATUS_FAILED && fail_within(error, "it ended with status %lld", status);
}

bool stage_box_run(struct build *build, struct stage_box *box, const struct string_list *words,
                   int input, int output)
{
    AUTO_STRINGS struct string_list all = {0};
    AUTO_FREE char *result_path = path_join(build->import->work.path, "result.json");
    begin_command(build, &all, "exec");
    string_list_add(&all, "-i");
    external_add_flag(&all, "user", "0:0");
    external_add_flag(&all, "workdir", "/");
    external_add_flag(&all, "result", result_path);
    string_list_add(&all, box->name);
    string_list_add(&all, "--");
    for (size_t i = 0; i < words->count; i++)
        string_list_add(&all, words->items[i]);
    bool succeeded =
        external_run(build->import,
                     &(struct external){all.items, .input = &input, .output = output,
                                        .output_max = box->output_left, .is_unnamed = true},
                     build->error);
    uint64_t size = output < 0 ? 0 : (uint64_t)lseek(output, 0, SEEK_END);
    if (size >= box->output_left)
        return fail(build->error, "the stage's files take more than twice its disk; raise `disk` "
                                  "under [machine]");
    box->output_left -= size;
    json_auto_t *result = json_load_file(result_path, 0, NULL);
    unlink(result_path);
    return import_await(build->import, -1, build->error) && judge(result, succeeded, build->error);
}

bool stage_box_end(struct build *build, struct stage_box *box, struct error *error)
{
    if (!box->name)
        return true;
    AUTO_STRINGS struct string_list words = {0};
    struct error ignored;
    AUTO_CLOSE int printed = import_scratch_file(build->import, &ignored);
    begin_command(build, &words, "stop");
    string_list_add(&words, "--json");
    string_list_add(&words, box->name);
    external_run(build->import,
                 &(struct external){words.items, .output = printed, .is_quiet = true}, &ignored);
    release(box);
    lseek(printed, 0, SEEK_SET);
    json_auto_t *result = json_loadfd(printed, 0, NULL);
    const json_t *warnings = json_object_get(result, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        say("%s", json_string_value(json_array_get(warnings, i)) ?: "");
    return strcmp(record_text(result, "outcome"), "stopped") == 0 ||
           fail(error, "%s", result ? record_text(result, "reason") : ignored.message);
}
