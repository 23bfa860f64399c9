#include "host/snapshot/reading.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "host/images/image.h"
#include "host/sandbox/scratch_disk.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/mosaic_making.h"
#include "lib/jail/spawn.h"

bool snapshot_read_description(struct snapshot *snapshot, int file)
{
    AUTO_BUFFER struct buffer bytes = {0};
    return read_to_end(file, SNAPSHOT_DESCRIPTION_MAX, &bytes) &&
           snapshot_decode(&(struct cursor){buffer_bytes(&bytes), bytes.length, false}, snapshot);
}

/* The host's own copy of the image stands in only for the very bytes that the snapshot holds, so
 * naming an image gets a snapshot nothing. */
static bool unpack(struct snapshot *snapshot, int file, struct waivers waivers, struct error *error)
{
    AUTO_CLOSE int description = memory_file_of(&(struct buffer){0});
    AUTO_HELPER struct helper helper = NO_HELPER;
    __attribute__((cleanup(image_close))) struct image own = NO_IMAGE;
    int fds[2 + PART_COUNT] = {file, description};
    if (description < 0)
        return fail_errno(error, "cannot prepare cordon-restore");
    for (size_t i = 0; i < PART_COUNT; i++)
        if ((fds[2 + i] = snapshot->parts[i] = scratch_file_make(error)) < 0)
            return false;
    if (!helper_start(&helper,
                      &(struct helper_spec){"cordon-restore", waivers, .fds = fds, COUNT_OF(fds)},
                      error) ||
        !helper_hear_verdict(&helper, error))
        return false;
    if (!snapshot_read_description(snapshot, description))
        return fail(error, "cordon-restore gave a malformed answer");
    uint8_t has_own = image_open(&own, snapshot->image_name, error) &&
                      strcmp(own.digest.hex, snapshot->image.digest.hex) == 0;
    send(helper.control, &has_own, sizeof has_own, MSG_NOSIGNAL);
    struct digest told;
    if (!helper_hear_verdict(&helper, error) || !helper_hear(&helper, &told, sizeof told, error))
        return false;
    /* Nothing may write to the parts from now on. */
    helper_end(&helper);
    told.hex[sizeof told.hex - 1] = '\0';
    for (enum snapshot_part part = 0; part < PART_COUNT; part++) {
        AUTO_CLOSE int filled = descriptor_take(&snapshot->parts[part]);
        if (snapshot_has_part(snapshot, part) &&
            (snapshot->parts[part] = part_copy(part == PART_IMAGE && has_own ? own.fd : filled)) <
                0)
            return fail_errno(error, "cannot copy it into the cache");
    }
    return digest_parse(told.hex, &snapshot->digest) ||
           fail(error, "cordon-restore gave a malformed answer");
}

bool snapshot_read(struct snapshot *snapshot, const char *path, struct waivers waivers,
                   struct error *error)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return fail_errno(error, "cannot read %s", path);
    snapshot->path = path_resolve(path) ?: heap_string(path);
    return unpack(snapshot, file, waivers, error) || fail_within(error, "cannot restore %s", path);
}
