#include "programs/cli/result_file.h"

#include <fcntl.h>
#include <string.h>

#include "host/sandbox/result.h"
#include "host/sandbox/run.h"
#include "lib/base/path.h"
#include "programs/cli/options.h"
#include "tools/emulate/paths.h"

static bool is_standard_stream(const char *path)
{
    return path && (strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0);
}

static bool is_same_file(const char *path, const char *other)
{
    AUTO_FREE char *resolved = path_resolve(path);
    AUTO_FREE char *other_resolved = other ? path_resolve(other) : NULL;
    return resolved && other_resolved && strcmp(resolved, other_resolved) == 0;
}

bool result_file_open(bool emulate, int *fd, struct error *error)
{
    if (!options.result)
        return true;
    if (emulate && !is_standard_stream(options.result) &&
        !emulated_path_lasts(options.result, error))
        return false;
    bool clashes = is_same_file(options.result, options.start.audit_path);
    for (size_t i = 0; i < options.policies.count; i++)
        clashes |= is_same_file(options.result, options.policies.items[i]);
    for (size_t i = 0; i < options.start.ceilings.count; i++)
        clashes |= is_same_file(options.result, options.start.ceilings.items[i]);
    if (clashes)
        return fail(error,
                    "--result %s would overwrite the policy or the audit log; name another file",
                    options.result);
    *fd = open(options.result,
               O_WRONLY | O_CREAT | (is_standard_stream(options.result) ? O_APPEND : O_TRUNC) |
                   O_NOCTTY | O_CLOEXEC,
               0666);
    return *fd >= 0 || fail_errno(error, "cannot write the result %s", options.result);
}

int result_report_refusal(const struct error *error, int fd)
{
    struct outcome outcome = outcome_of_error(error);
    json_auto_t *result = result_of_refusal(&outcome);
    return result_report(result, fd);
}
