#include "program.h"

/* The compiler leaves it out, with all that only it calls. */
__attribute__((unused)) static int program_main(void);
#define main program_main
#include "jailed/import/main.c" // NOLINT(bugprone-suspicious-include): for its conversion

void program_start(void)
{
    prepare_libraries();
}

bool program_convert(const struct import_job *job, struct error *error)
{
    return convert(job, error);
}
