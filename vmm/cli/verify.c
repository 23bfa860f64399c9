#include "cli/cli.h"

static int verify_main(const struct invocation *invocation)
{
    struct error error;
    error_set(&error, "this version has no `cordon verify`");
    return refuse(&error);
}

const struct command_spec verify_command = {.name = "verify", .summary = "", .run = verify_main};
