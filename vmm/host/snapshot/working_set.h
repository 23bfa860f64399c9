/* The pages of a template that a guest has touched, as the host's kernel tells of its monitor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Adds them to the end of the template's file, which the monitor has mapped. It is only a hint, so
 * where the kernel will not tell, nothing is added. */
void working_set_record(int template, pid_t monitor);
/* How many runs of pages a template has after its machine. */
uint32_t working_set_runs(int template, uint64_t memory);
