/* Writes a guest's tree beneath an empty folder of the host. */
#pragma once

#include "lib/protocol/copyout.h"

/* Nothing is written outside `target` or through a symlink. No device, pipe, socket, setuid or
 * setgid bit is made, nor a link that leads out. On failure, every file that is left is whole. */
bool extract_tree(int tree, int target, const struct copyout_job *job,
                  struct copyout_report *report);

/* Whether a link at `path` with this target stays in its tree, whatever other links are there. */
bool link_stays_inside(const char *path, const char *target);
