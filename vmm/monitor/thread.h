/* Threads are all made before the jail is sealed, which then forbids making more. */
#pragma once

#include "base/error.h"

/* Returns once the thread has made the last system call of its own start-up. It calls `run` only
 * after threads_release. */
bool thread_start(void (*run)(void *), void *argument, struct error *error);
void threads_release(void);
