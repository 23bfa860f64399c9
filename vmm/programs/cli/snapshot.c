#include <unistd.h>

#include "host/control/client.h"
#include "host/launch/snapshots.h"
#include "host/snapshot/draft.h"
#include "host/snapshot/file.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "programs/cli/cli.h"
#include "programs/cli/options.h"
#include "tools/emulate/paths.h"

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

static bool snapshot_main(struct invocation *invocation, struct error *error)
{
    char **operands = invocation->operands.items;
    if (invocation->emulate)
        return emulated_path_lasts(operands[1], error) &&
               forward_to_emulated_host(invocation, false, false, error);
    return save(operands[0], operands[1], options.json, error);
}

const struct command_spec snapshot_command = {
    .name = "snapshot",
    .usage = "[--json] NAME FILE",
    .summary = "Save a running sandbox's memory, disks and processes in a file",
    .flags = flags,
    .operands = {2, 2},
    .run = snapshot_main,
};
