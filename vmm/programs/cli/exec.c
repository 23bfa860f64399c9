
#include "host/control/execution.h"
#include "host/sandbox/result.h"
#include "lib/base/descriptor.h"
#include "programs/cli/cli.h"
#include "programs/cli/options.h"
#include "programs/cli/result_file.h"

static const struct flag flags[] = {
    {'d', "detach", NULL, "Return at once; its output goes to `cordon logs`", FLAG_SWITCH,
     &options.command.detached},
    EXEC_FLAGS,
    {0},
};

static bool check(const struct string_list *operands, struct error *error)
{
    options.command.arguments = (struct string_list){operands->items + 1, operands->count - 1};
    if (options.command.detached && (options.command.forward_stdin || options.result))
        return fail(error, "nobody waits for a detached command, so it has no stdin and no result; "
                           "leave out -i and --result");
    return options_check(error);
}

static bool exec_main(struct invocation *invocation, struct error *error)
{
    AUTO_CLOSE int result_file = -1;
    if (!result_file_open(invocation->emulate, &result_file, error))
        return false;
    bool is_sound = check(&invocation->operands, error);
    if (is_sound && invocation->emulate &&
        forward_to_emulated_host(invocation, options.command.forward_stdin,
                                 options.command.terminal, error))
        return true;
    json_auto_t *answer =
        is_sound && !invocation->emulate
            ? control_execute(invocation->operands.items[0], &options.command, error)
            : NULL;
    if (!answer)
        invocation->status = result_report_refusal(error, result_file);
    else if (!options.command.detached)
        invocation->status = result_report(json_object_get(answer, "result"), result_file);
    return true;
}

const struct command_spec exec_command = {
    .name = "exec",
    .usage = "[FLAGS] NAME [--] COMMAND [ARGUMENT...]",
    .summary = "Run a command in a sandbox that is running",
    .flags = flags,
    .operands = {2, ANY_NUMBER},
    .command_follows = true,
    .run = exec_main,
};
