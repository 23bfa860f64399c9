/* Linux drops a signal that PID 1 has no handler for, yet one from outside must end a command that
 * is PID 1 as it would any other. Only a tracer hears of such a signal. So the agent traces the
 * process from the first moment that one can come, and no sooner: it can have only one tracer. */
#pragma once

#include <sys/types.h>

void fatal_signals_watch(pid_t pid);
/* Lets a traced process that has stopped go on; or kills it, and returns the signal that would. */
int fatal_signals_take_stop(pid_t pid, int wait_status);
