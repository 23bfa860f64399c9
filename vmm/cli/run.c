#include "supervisor/run.h"

#include <unistd.h>

#include "base/descriptor.h"
#include "cli/options.h"

static const struct flag flags[] = {
    START_FLAGS,
    {0, "entrypoint", "PROGRAM", "Run this in place of the image's entry point", FLAG_VALUE,
     OPTION(command.entrypoint)},
    EXEC_FLAGS,
    {0},
};

static int run_main(const struct invocation *invocation)
{
    AUTO_OPTIONS struct options options = {0};
    AUTO_POLICY struct policy policy = policy_default();
    __attribute__((cleanup(run_close))) struct run run;
    AUTO_CLOSE int result_file = -1;
    struct error error;
    run_begin(&run);
    if (!flags_parse(&run_command, invocation, &options, &options.command.arguments, &error) ||
        !result_file_open(&options, invocation->emulate, &result_file, &error))
        return refuse(&error);

    /* With --emulate too, a bad policy is refused out here, before any VM is started for it. */
    options.start.user = options.command.user;
    if (!options_check(&options, &error) || !options_read_policy(&options, &policy, &error) ||
        !options_check_paths(&options, &policy, invocation->emulate, &error))
        return result_report_refusal(&error, result_file);
    if (invocation->emulate) {
        int status = forward_to_emulated_host(invocation, options.command.forward_stdin,
                                              options.command.terminal, &error);
        return status >= 0 ? status : result_report_refusal(&error, result_file);
    }

    if (run_start(&run, &policy, &options.start))
        run_command_here(&run, &options.command, STDOUT_FILENO);
    run_finish(&run);
    json_auto_t *result = run_result(&run);
    return result_report(result, result_file);
}

const struct command_spec run_command = {
    .name = "run",
    .usage = "[FLAGS] [--] [COMMAND [ARGUMENT...]]",
    .summary = "Run a command in a new sandbox",
    .flags = flags,
    .run = run_main,
};
