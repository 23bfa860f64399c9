#include "lib/formats/printing.h"

#include "lib/formats/json.h"

bool print_flush(struct error *error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) || fail_errno(error, "cannot write to stdout");
}

bool print_line(const char *line, struct error *error)
{
    puts(line);
    return print_flush(error);
}

bool print_json(json_t *value, struct error *error)
{
    json_auto_t *owned = value;
    AUTO_FREE char *line = json_line(owned);
    return print_line(line, error);
}
