#include "cli/cli.h"

static int audit_main(const struct invocation *invocation)
{
    struct error error;
    error_set(&error, "this version has no `cordon audit`");
    return refuse(&error);
}

const struct command_spec audit_command = {.name = "audit", .summary = "", .run = audit_main};
