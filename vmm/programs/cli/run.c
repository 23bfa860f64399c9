
#include "host/launch/planning.h"
#include "lib/base/descriptor.h"
#include "programs/cli/cli.h"
#include "programs/cli/options.h"
#include "programs/cli/policies.h"
#include "programs/cli/result_file.h"

static const struct flag flags[] = {
    START_FLAGS,
    {0, "entrypoint", "PROGRAM", "Run this in place of the image's entry point", FLAG_VALUE,
     &options.command.entrypoint},
    EXEC_FLAGS,
    {0},
};

static bool run_main(struct invocation *invocation, struct error *error)
{
    AUTO_POLICY struct policy policy = policy_default();
    AUTO_CLOSE int result_file = -1;
    options.start.began = clock_now();
    options.start.user = options.command.user;
    options.command.arguments = invocation->operands;
    if (!result_file_open(invocation->emulate, &result_file, error))
        return false;
    /* With --emulate too, a bad policy is refused out here, before any VM is started for it. */
    bool is_sound = options_check(error) && policy_from_flags(&policy, error) &&
                    policy_check_places(&policy, invocation->emulate, error);
    if (is_sound && !invocation->emulate)
        launch_run(&policy, &options.start, &options.command, result_file);
    if (!is_sound || !forward_to_emulated_host(invocation, options.command.forward_stdin,
                                               options.command.terminal, error))
        invocation->status = result_report_refusal(error, result_file);
    return true;
}

const struct command_spec run_command = {
    .name = "run",
    .usage = "[FLAGS] [--] [COMMAND [ARGUMENT...]]",
    .summary = "Run a command in a new sandbox",
    .flags = flags,
    .run = run_main,
};
