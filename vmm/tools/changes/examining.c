#include "tools/changes/examining.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/launch/options.h"
#include "host/launch/planning.h"
#include "host/sandbox/command.h"
#include "host/sandbox/scratch_disk.h"
#include "lib/base/descriptor.h"
#include "lib/base/places.h"
#include "lib/base/status.h"
#include "lib/formats/json.h"
#include "lib/policy/policy.h"
#include "lib/protocol/build.h"
#include "tools/report/reader.h"
#include "tools/report/terminal.h"

enum { LIST_SIZE_MAX = 256 << 20, CHANGES_LOGGED = 200 };

static const char *const kinds[] = {"added", "modified", "removed", "unreadable", "outside"};
static const char letters[] = "AMD?!";

static _Noreturn void read_in_fresh_guest(const struct examination *examination, int list,
                                          int result)
{
    const struct snapshot *subject = examination->subject;
    struct policy policy = policy_default();
    struct start_options start = {.cold = true, .is_cordons_own = true};
    struct command_options command = {.user = "0:0", .folder = "/"};
    struct policy_input *program = ARRAY_PUSH(policy.inputs, policy.input_count);
    *program = (struct policy_input){
        .name = "reader", .from = place_of_builtin(STEP_PROGRAM_FILE), .path = "/reader"};
    string_list_add(&program->allow, "*");
    policy.output_limit = 2 * subject->disk + LIST_SIZE_MAX;
    string_list_add(&start.labels, "purpose=diff");
    string_list_add(&start.labels, heap_format("of=%s", subject->run_id));
    const int disks[] = {subject->parts[PART_IMAGE], subject->parts[PART_SCRATCH],
                         subject->parts[PART_INPUTS], examination->earlier_disk};
    for (size_t i = 0; i < COUNT_OF(disks); i++)
        if (disks[i] >= 0)
            start.examined.disks[start.examined.count++] = disks[i];
    const char *words[] = {program->path, "compare", examination->form,
                           examination->earlier_disk < 0 ? "start" : "disk"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        string_list_add(&command.arguments, words[i]);
    for (const struct packed_input *input = subject->inputs;
         input < subject->inputs + subject->input_count; input++)
        string_list_add(&command.arguments,
                        heap_format("%s%s", canary_name_of(input) ? "!" : "", input->path));
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || dup2(list, STDERR_FILENO) < 0)
        _exit(STATUS_FAILED);
    launch_run(&policy, &start, &command, result);
}

static size_t kind_of(const json_t *change)
{
    size_t kind = 0;
    while (kind < COUNT_OF(kinds) && !audit_is(change, "change", kinds[kind]))
        kind++;
    return kind;
}

/* A line that is not a change says why it failed. */
static json_t *read_list(struct buffer *text, struct error *error)
{
    json_t *changes = json_array();
    for (char *rest = buffer_text(text), *line; (line = strsep(&rest, "\n"));) {
        json_auto_t *change =
            strlen(line) < 32 * (size_t)PATH_MAX ? json_loads(line, 0, NULL) : NULL;
        if (kind_of(change) < COUNT_OF(kinds))
            json_array_append_new(
                changes, json_pack("{ss ss ss sI sb}", "change", kinds[kind_of(change)], "path",
                                   record_text(change, "path"), "kind", record_text(change, "kind"),
                                   "bytes", audit_number(change, "bytes"), "set_up",
                                   json_is_true(json_object_get(change, "set_up"))));
        else if (*line)
            error_set(error, "cannot read its disk: %s", line);
    }
    return changes;
}

json_t *examine(const struct examination *examination, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CLOSE int list = scratch_file_make(error),
                   result = list < 0 ? -1 : scratch_file_make(error);
    pid_t reader = result < 0 ? -1 : fork();
    int status = 1;
    if (reader == 0)
        read_in_fresh_guest(examination, list, result);
    if (reader < 0 || waitpid(reader, &status, 0) < 0)
        return NULL;
    lseek(result, 0, SEEK_SET);
    json_auto_t *ending = json_loadfd(result, 0, NULL);
    if (lseek(list, 0, SEEK_SET) < 0 || !read_to_end(list, LIST_SIZE_MAX, &text) ||
        json_is_true(json_object_get(ending, "output_cut"))) {
        error_set(error, "its changes are too many to list, or take more than twice its disk");
        return NULL;
    }
    error_set(error, "cannot read its disk");
    json_auto_t *changes = read_list(&text, error);
    return status == 0 ? json_incref(changes) : NULL;
}

json_t *changes_summarise(const json_t *changes)
{
    json_t *counts = json_object(), *first = json_array();
    for (size_t i = 0; i < json_array_size(changes); i++) {
        json_t *change = json_array_get(changes, i);
        audit_add(counts, record_text(change, "change"), 1);
        if (i < CHANGES_LOGGED)
            json_array_append_new(first,
                                  json_pack("{ss ss}", "change", record_text(change, "change"),
                                            "path", record_text(change, "path")));
    }
    return json_pack("{so so}", "counts", counts, "changes", first);
}

void changes_print(const json_t *changes)
{
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        print_escaped(stdout, "%c %s%s%s", letters[kind_of(change)], record_text(change, "path"),
                      audit_is(change, "kind", "folder") ? "/" : "",
                      json_is_true(json_object_get(change, "set_up")) ? "  (Cordon writes this too)"
                                                                      : "");
    }
}
