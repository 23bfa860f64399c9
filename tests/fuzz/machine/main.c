/* The files that a machine is started from: a snapshot, the state of its CPUs, and a kernel. */
#include "machine.h"

void fuzz_prepare(void)
{
    enter_own_folder();
}

void fuzz_one(struct cursor input)
{
    static void (*const kinds[])(struct cursor) = {snapshot_try, state_try, kernel_try};
    void (*kind)(struct cursor) = DRAW_FROM(&input, kinds);
    kind(input);
}
