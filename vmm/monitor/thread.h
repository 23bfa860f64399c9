/* Threads are all made before the jail is sealed, which then forbids making more. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Returns the thread's id, or -1, once it has made the last system call of its own start-up. It
 * calls `run` only after threads_release. */
pid_t thread_start(void (*run)(void *), void *argument, struct error *error);
void threads_release(void);
