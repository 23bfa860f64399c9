#include "tools/verify/probe.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/sandbox/waiting.h"
#include "lib/base/descriptor.h"
#include "lib/base/places.h"
#include "lib/protocol/tree.h"
#include "tools/verify/machine.h"

#define ROOT "0:0"

enum { SURVEY_SIZE_MAX = 16 << 20 };

static bool give_up(struct run *run, const struct error *error)
{
    ending_offer(sandbox_ending(run->sandbox), outcome_of_error(error));
    return false;
}

static int pack_survey(struct error *error)
{
    AUTO_FREE char *path = place_of_builtin("guest/cordon-survey");
    AUTO_BUFFER struct buffer program = {0};
    if (!read_file(AT_FDCWD, path, SURVEY_SIZE_MAX, &program)) {
        error_set_errno(error, "cannot read %s", path);
        error_append(error, "; run `make` to build it");
        return -1;
    }
    struct tree_entry entry = {.mode = S_IFREG | 0500, .size = program.length, .path = TREE_ITEM};
    AUTO_CLOSE int tree = memfd_create("survey", MFD_CLOEXEC);
    if (tree >= 0 && tree_write_entry(tree, &entry) &&
        write_all(tree, buffer_bytes(&program), program.length) && tree_write_end(tree) &&
        lseek(tree, 0, SEEK_SET) == 0)
        return descriptor_take(&tree);
    error_set_errno(error, "cannot pack the survey");
    return -1;
}

bool probe_copy_survey(struct run *run)
{
    struct error error;
    int tree = pack_survey(&error);
    if (tree < 0)
        return give_up(run, &error);
    AUTO_BUFFER struct buffer body = {0};
    struct remote_job job;
    unpack_request_encode(&(struct unpack_request){SURVEY_IN_GUEST, "", ROOT}, &body);
    sandbox_begin_job(run->sandbox, &job, MESSAGE_UNPACK, &body,
                      (struct endpoint[]){endpoint_own(tree), NO_ENDPOINT, NO_ENDPOINT});
    bool copied =
        sandbox_await(run->sandbox, &job.finished, "its agent does not answer", &error) &&
        (job_result_status(&job.result) == 0 || fail(&error, "%s", job.result.reason.message));
    sandbox_end_job(run->sandbox, &job);
    if (!copied)
        error_prepend(&error, "cannot copy the survey into the guest");
    return copied || give_up(run, &error);
}

static void await_command(struct command *command, struct listeners *listeners)
{
    while (!command_advance(command)) {
        TURN(turn);
        command_watch(command, &turn);
        sandbox_watch(command->sandbox, &turn);
        listeners_watch(listeners, &turn);
        turn_wait(&turn);
        listeners_advance(listeners);
        int number = sandbox_advance(command->sandbox, &turn);
        if (signal_stops(number))
            command_cut_short(command, outcome_of_stop(number));
    }
}

bool probe_run(struct run *run, const char *program, const struct string_list *arguments,
               struct listeners *listeners, struct buffer *output)
{
    struct command_options options = {
        .entrypoint = program, .arguments = *arguments, .folder = "/", .user = ROOT};
    struct command command;
    struct error error;
    AUTO_CLOSE int capture = memfd_create("output", MFD_CLOEXEC);
    if (!(capture >= 0 || fail_errno(&error, "cannot make a file in memory")) ||
        !command_begin(&command, run->sandbox, &options, (int[]){-1, capture, capture}, &error))
        return give_up(run, &error);
    await_command(&command, listeners);
    command_end(&command);
    ending_offer(sandbox_ending(run->sandbox), command.outcome);
    if (command.outcome.kind != OUTCOME_EXITED)
        return false;
    if (lseek(capture, 0, SEEK_SET) < 0 ||
        !read_to_end(capture, run->plan.policy->output_limit, output) ||
        remote_job_output_cut(&command.job))
        return give_up(run, &(struct error){"the guest's report is too long to be one"});
    if (command.outcome.task_code == 0)
        return true;
    AUTO_STRINGS struct string_list causes = {0};
    survey_values(buffer_text(output), "error", &causes);
    error_set(&error, "the survey failed in the guest: %s",
              causes.count > 0 ? causes.items[0] : "it gave no reason");
    return give_up(run, &error);
}
