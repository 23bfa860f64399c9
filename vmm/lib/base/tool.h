/* Other projects' programs, which Cordon runs unconfined on its own trusted files. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Looks on PATH and in the system folders that an ordinary user's PATH leaves out. */
char *tool_find(const char *name);

/* Starts argv[0], a path, with `log` as its stdout and stderr and `kept` as descriptors 3 and up.
 * It dies with its caller. `prepare`, if given, runs in the child first. -1 on failure. */
pid_t tool_start(char *const *argv, int log, const int *kept, size_t kept_count,
                 void (*prepare)(void));

/* In a new child: leaves exactly these descriptors open across exec, numbered from 0. An entry
 * of -1 leaves its number closed. */
bool arrange_descriptors(const int *fds, size_t count);

/* Kills a child, if `*pid` is one, and returns its wait status. */
int child_end(pid_t *pid);
