#include "host/launch/recording.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "host/sandbox/scratch_disk.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"
#include "lib/protocol/sparse.h"

/* Else a slip would spoil another kind of file, or bury all that follows behind a torn record. */
static bool can_be_continued(int file)
{
    char start[5], end[4];
    struct stat status;
    bool can = flock(file, LOCK_SH) == 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
               (status.st_size == 0 ||
                (read_exact_at(file, start, sizeof start, 0) &&
                 memcmp(start, "WARC/", sizeof start) == 0 &&
                 read_exact_at(file, end, sizeof end, (uint64_t)status.st_size - sizeof end) &&
                 memcmp(end, "\r\n\r\n", sizeof end) == 0));
    flock(file, LOCK_UN);
    return can;
}

static bool open_to_record(struct sandbox_plan *plan, const char *path, struct error *error)
{
    plan->recording =
        open(path, O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    if (plan->recording < 0)
        return fail_errno(error, "cannot write the recording %s", path);
    return can_be_continued(plan->recording) ||
           fail(error, "%s is there already, and is no whole recording; name a new file", path);
}

/* The gateway reads a copy, so the hash is of what the guest is served. */
static bool open_to_replay(struct sandbox_plan *plan, const char *path, struct digest *digest,
                           struct error *error)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    AUTO_CLOSE int copy = file < 0 ? -1 : scratch_file_make(error);
    if (file >= 0 && copy < 0)
        return false;
    return (file >= 0 && sparse_copy(file, copy) &&
            (plan->recording = reopen_read_only(copy)) >= 0 &&
            digest_of_file(plan->recording, digest)) ||
           fail_errno(error, "cannot read the recording %s", path);
}

json_t *recording_open(struct sandbox_plan *plan, const struct start_options *options,
                       struct error *error)
{
    const char *given = options->record ?: options->replay;
    struct digest digest;
    if (!given)
        return json_null();
    plan->recording_mode = options->record ? RECORDING_MADE : RECORDING_REPLAYED;
    plan->recording_path = path_resolve(given) ?: heap_string(given);
    if (!(options->record ? open_to_record(plan, given, error)
                          : open_to_replay(plan, given, &digest, error)))
        return NULL;
    return json_pack("{ss so ss?}", "mode", options->record ? "record" : "replay", "path",
                     json_text(plan->recording_path), "sha256",
                     options->record ? NULL : digest.hex);
}
