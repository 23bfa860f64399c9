#include <stdio.h>

#include "base/status.h"
#include "base/text.h"
#include "cli/cli.h"

int refuse(const struct error *error)
{
    say("%s", error->message);
    return STATUS_FAILED;
}

bool print_line(const char *line, struct error *error)
{
    return (puts(line) >= 0 && fflush(stdout) == 0) || fail_errno(error, "cannot write to stdout");
}

bool print_json(json_t *value, struct error *error)
{
    json_auto_t *owned = value;
    AUTO_FREE char *line = json_line(owned);
    return print_line(line, error);
}
