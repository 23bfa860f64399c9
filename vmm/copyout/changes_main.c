/* cordon-patch writes what a task changed in an input as a patch, from inside a jail. */
#include "base/descriptor.h"
#include "copyout/changes.h"
#include "copyout/diff.h"
#include "copyout/helper.h"
#include "jail/jail.h"

static bool copy(const struct copyout_job *job, struct copyout_report *report)
{
    AUTO_BUFFER struct buffer encoded = {0};
    __attribute__((cleanup(extent_map_free))) struct extent_map originals = {0};
    if (!read_to_end(COPYOUT_FD_EXTENTS, SIZE_MAX / 2, &encoded))
        return fail_errno(&report->error, "cannot read the input's extent map");
    struct cursor cursor = cursor_over(buffer_bytes(&encoded), encoded.length);
    INVARIANT(extent_map_decode(&cursor, &originals));
    return changes_write(&(struct changes_job){COPYOUT_FD_TREE, COPYOUT_FD_INPUT_DISK, &originals,
                                               COPYOUT_FD_TARGET, job->size_limit},
                         report);
}

int main(void)
{
    if (!diff_start())
        return 1;
    copyout_run(&patch_filter, -1, copy);
}
