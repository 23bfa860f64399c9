/* cordon-copyout writes an output's files on the host, from inside a jail. */
#include "jailed/copyout/extract.h"
#include "jailed/copyout/helper.h"
#include "lib/jail/jail.h"

static bool copy(const struct copyout_job *job, struct copyout_report *report)
{
    return extract_tree(COPYOUT_FD_TREE, COPYOUT_FD_TARGET, job, report);
}

int main(void)
{
    copyout_run(&copyout_filter, COPYOUT_FD_TARGET, copy);
}
