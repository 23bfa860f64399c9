/* cordon-restore takes a snapshot's file apart, from inside a jail. */
#include <unistd.h>

#include "jailed/restore/unpacking.h"
#include "lib/base/descriptor.h"
#include "lib/formats/json.h"
#include "lib/jail/jail.h"

static bool describe(const struct snapshot *snapshot, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    snapshot_encode(snapshot, &bytes);
    return write_all_at(RESTORE_FD_DESCRIPTION, buffer_bytes(&bytes), bytes.length, 0) ||
           fail_errno(error, "cannot hand over its description");
}

int main(void)
{
    static struct unpacking unpacking;
    struct waivers waivers;
    struct error error;
    json_use_checked_heap();
    json_object_seed(0); /* from a file, which the jail would not let it open */
    helper_give_verdict(helper_receive_job(NULL, 0, &waivers, &error) &&
                            jail_enter(waivers, NO_RIGHTS, &error) &&
                            jail_seal(&plain_filter, &error) &&
                            unpacking_read_head(&unpacking, RESTORE_FD_FILE, &error) &&
                            describe(&unpacking.snapshot, &error),
                        &error);

    uint8_t has_image = false;
    int files[PART_COUNT];
    read_exact(HELPER_FD_CONTROL, &has_image, sizeof has_image);
    for (int part = 0; part < PART_COUNT; part++)
        files[part] = part == PART_IMAGE && has_image ? -1 : RESTORE_FD_FIRST_PART + part;
    helper_give_verdict(unpacking_read_parts(&unpacking, files, &error), &error);
    _exit(!write_all(HELPER_FD_CONTROL, &unpacking.snapshot.digest,
                     sizeof unpacking.snapshot.digest));
}
