#include "choice.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/base/places.h"

static const char *flaws;

__attribute__((constructor)) static void read_flaws(void)
{
    static struct buffer text;
    AUTO_FREE char *path = place_of_builtin("flaws");
    INVARIANT(read_file(AT_FDCWD, path, 4096, &text));
    flaws = buffer_text(&text);
}

bool program_has_flaw(const char *program, const char *flaw)
{
    char line[128];
    snprintf(line, sizeof line, "%s %s\n", program, flaw);
    return strstr(flaws, line);
}

bool has_flaw(const char *flaw)
{
    return program_has_flaw(program_invocation_short_name, flaw);
}
