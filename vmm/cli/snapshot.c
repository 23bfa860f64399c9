#include <unistd.h>

#include "base/path.h"
#include "cli/launch.h"
#include "control/client.h"
#include "emulate/paths.h"
#include "snapshot/draft.h"
#include "snapshot/file.h"

static const struct flag flags[] = {JSON_FLAG, {0}};

static bool save(const char *name, const char *given, bool json, struct error *error)
{
    DRAFT(draft);
    AUTO_SNAPSHOT struct snapshot snapshot = NO_SNAPSHOT;
    AUTO_FREE char *path = path_resolve(given);
    if (!path)
        return fail_errno(error, "cannot write %s", given);
    json_auto_t *answer =
        draft_open(&draft, path, error)
            ? launch_take_snapshot(name, json_pack("{so}", "host_path", json_text(path)), &snapshot,
                                   error)
            : NULL;
    if (!answer)
        return false;
    struct digest digest;
    if (!snapshot_write(&snapshot, draft.fd, &digest) || !draft_commit(&draft, path))
        return fail_errno(error, "cannot write %s", path);

    /* The snapshot is good even if its sandbox has ended since, and so cannot log its hash. */
    json_int_t bytes = lseek(draft.fd, 0, SEEK_END);
    control_tell(name, "record",
                 json_pack("{sO ss si sI}", "job", json_object_get(answer, "job"), "sha256",
                           digest.hex, "files", 1, "bytes", bytes),
                 error);
    return !json || print_json(json_pack("{so ss sI}", "path", json_text(path), "sha256",
                                         digest.hex, "bytes", bytes),
                               error);
}

static int snapshot_main(const struct invocation *invocation)
{
    AUTO_OPTIONS struct options options = {0};
    struct error error;
    if (!flags_parse(&snapshot_command, invocation, &options, &options.operands, &error))
        return refuse(&error);
    const char *path = options.operands.items[1];
    if (invocation->emulate)
        return emulated_path_lasts(path, &error) ? run_in_emulated_host(invocation)
                                                 : refuse(&error);
    return save(options.operands.items[0], path, options.json, &error) ? 0 : refuse(&error);
}

const struct command_spec snapshot_command = {
    .name = "snapshot",
    .usage = "[--json] NAME FILE",
    .summary = "Save a running sandbox's memory, disks and processes in a file",
    .flags = flags,
    .operands = {2, 2},
    .run = snapshot_main,
};
