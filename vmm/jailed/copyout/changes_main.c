/* cordon-patch writes what a task changed in an input as a patch, from inside a jail. */
#include "jailed/copyout/changes.h"
#include "jailed/copyout/diff.h"
#include "jailed/copyout/git_form.h"
#include "jailed/copyout/helper.h"
#include "lib/base/descriptor.h"
#include "lib/jail/jail.h"

static struct extent_map originals;
static struct string_list withheld;
static struct mosaic input_disk;
static bool has_originals;

static bool copy(const struct copyout_job *job, struct copyout_report *report)
{
    return (has_originals || job->is_of_image ||
            fail(&report->error, "cannot read the input's extent map")) &&
           changes_write(&(struct changes_job){COPYOUT_FD_TREE, &input_disk,
                                               job->is_of_image ? NULL : &originals,
                                               COPYOUT_FD_TARGET, job->size_limit, COPYOUT_FD_SPOOL,
                                               job->spool_limit, &withheld},
                         report);
}

/* The supervisor wrote these, so they can be read outside the jail. */
static bool read_originals(void)
{
    AUTO_BUFFER struct buffer encoded = {0};
    if (!read_to_end(COPYOUT_FD_EXTENTS, SIZE_MAX / 2, &encoded))
        return false;
    struct cursor cursor = cursor_over(buffer_bytes(&encoded), encoded.length);
    cursor_strings(&cursor, &withheld);
    string_list_sort(&withheld);
    return extent_map_decode(&cursor, &originals) &&
           mosaic_open(&input_disk, COPYOUT_FD_INPUT_DISK);
}

int main(void)
{
    if (!diff_start())
        return 1;
    has_originals = read_originals();
    git_form_prepare(&originals);
    copyout_run(&patch_filter, -1, copy);
}
