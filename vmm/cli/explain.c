#include "cli/cli.h"

static int explain_main(const struct invocation *invocation)
{
    struct error error;
    error_set(&error, "this version has no `cordon explain`");
    return refuse(&error);
}

const struct command_spec explain_command = {.name = "explain", .summary = "", .run = explain_main};
