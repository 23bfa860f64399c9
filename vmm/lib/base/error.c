#include "lib/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_AT(error, offset, format) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        vsnprintf((error)->message + (offset), sizeof(error)->message - (offset), format, \
                  arguments); \
        va_end(arguments); \
    } while (0)

static const struct {
    int cause;
    const char *remedy;
} shortages[] = {
    {EMFILE, "; raise the limit on open files (ulimit -n)"},
    {ENFILE, "; raise the host's limit on open files (sysctl fs.file-max)"},
    {ENOMEM, "; free some memory, or raise the limit on it"},
};

void error_set(struct error *error, const char *format, ...)
{
    FORMAT_AT(error, 0, format);
}

void error_set_errno(struct error *error, const char *format, ...)
{
    int cause = errno;
    FORMAT_AT(error, 0, format);
    error_append(error, ": %s", strerror(cause));
    for (size_t i = 0; i < COUNT_OF(shortages); i++)
        if (shortages[i].cause == cause)
            error_append(error, "%s", shortages[i].remedy);
    errno = cause;
}

void error_add_remedy(struct error *error, const char *format, ...)
{
    for (size_t i = 0; i < COUNT_OF(shortages); i++)
        if (strstr(error->message, shortages[i].remedy))
            return;
    size_t used = strlen(error->message);
    FORMAT_AT(error, used, format);
}

void error_prepend(struct error *error, const char *format, ...)
{
    struct error inner = *error;
    FORMAT_AT(error, 0, format);
    error_append(error, ": %s", inner.message);
}

void error_append(struct error *error, const char *format, ...)
{
    size_t used = strlen(error->message);
    FORMAT_AT(error, used, format);
}

void invariant_broken(const char *condition, const char *file, int line)
{
    fprintf(stderr, "cordon: bug at %s:%d: %s does not hold\n", file, line, condition);
    abort();
}
