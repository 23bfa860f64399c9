#include <string.h>

#include "host/control/client.h"
#include "host/control/copying.h"
#include "host/control/registry.h"
#include "host/sandbox/left_out.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/formats/printing.h"
#include "programs/cli/cli.h"
#include "programs/cli/options.h"
#include "tools/emulate/paths.h"

static struct copy asked;

static const struct flag flags[] = {
    {'u', "owner", "USER[:GROUP]", "Who owns what is copied in (default: the image's user)",
     FLAG_VALUE, &asked.owner},
    {0, "size", "SIZE", "The most to copy out (default: " DEFAULT_SIZE ")", FLAG_VALUE,
     &asked.size},
    {0, "json", NULL, "Print what was copied, as JSON", FLAG_SWITCH, &options.json},
    {0},
};

static bool conclude(const struct copy *copy, const json_t *answer, struct error *error)
{
    const struct copyout_report *report = &copy->report;
    json_auto_t *left_out = left_out_json(report, true), *lines = json_array();
    left_out_explain(left_out, report->skipped, "", lines);
    for (size_t i = 0; i < json_array_size(lines); i++)
        say("%s", json_string_value(json_array_get(lines, i)));
    json_auto_t *content = json_pack("{sO ss sI sI}", "job", json_object_get(answer, "job"),
                                     "sha256", report->digest.hex, "files",
                                     (json_int_t)report->files, "bytes", (json_int_t)report->bytes);
    /* The copy is good even if its sandbox has ended since, and so cannot log its hash. */
    control_tell(copy->name, "record", json_incref(content), error);
    json_object_set_new(content, "skipped", json_integer((json_int_t)report->skipped));
    json_object_set(content, "left_out", left_out);
    return !options.json || print_json(json_incref(content), error);
}

/* As in Docker, a path that begins with a dot or a slash is the host's, whatever colons it has. */
static bool names_sandbox(const char *operand)
{
    return operand[0] != '.' && operand[strcspn(operand, ":/")] == ':';
}

static bool take_operands(struct copy *copy, const char *source, const char *destination,
                          struct error *error)
{
    bool inward = names_sandbox(destination);
    if (inward == names_sandbox(source))
        return fail(error, "one side must be NAME:PATH, and the other a path on the host; begin a "
                           "host path that has a colon with ./");
    const char *inside = inward ? destination : source;
    copy->host_path = inward ? source : destination;
    copy->name = heap_format("%.*s", (int)strcspn(inside, ":"), inside);
    inside += strlen(copy->name) + 1;
    copy->guest_path = path_join("/", inside);
    if (!*inside || !*copy->host_path)
        return fail(error,
                    "a path is empty; write NAME:/ for the guest's root, or . for this folder");
    if (strcmp(copy->host_path, "-") == 0)
        return fail(error, "cp takes no stream; use `cordon exec -i NAME -- tar` or `cat`");
    if (inward ? copy->size : copy->owner)
        return fail(error, "--owner is for copying in, and --size for copying out; leave it out");
    return registry_check_name(copy->name, error);
}

static bool cp_main(struct invocation *invocation, struct error *error)
{
    char **operands = invocation->operands.items;
    bool inward = names_sandbox(operands[1]);
    if (!take_operands(&asked, operands[0], operands[1], error))
        return false;
    if (invocation->emulate)
        return (inward ? emulated_path_is_visible : emulated_path_lasts)(asked.host_path, error) &&
               forward_to_emulated_host(invocation, false, false, error);
    json_auto_t *answer = (inward ? copy_in : copy_out)(&asked, error);
    return answer && conclude(&asked, answer, error);
}

const struct command_spec cp_command = {
    .name = "cp",
    .usage = "[FLAGS] NAME:PATH HOST-PATH | HOST-PATH NAME:PATH",
    .summary = "Copy a file or a folder out of a sandbox, or into one",
    .flags = flags,
    .operands = {2, 2},
    .run = cp_main,
};
