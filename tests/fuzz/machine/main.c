/* The files that a machine is started from: a snapshot, the state of its CPUs, a kernel, modules.
 */
#include "machine.h"

void fuzz_prepare(void)
{
    enter_own_folder();
}

void fuzz_one(struct cursor input)
{
    static void (*const kinds[])(struct cursor) = {snapshot_try,   state_try,   kernel_load,
                                                   kernel_examine, modules_try, module_try};
    void (*kind)(struct cursor) = DRAW_FROM(&input, kinds);
    kind(input);
}
