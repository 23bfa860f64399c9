/* Just enough of the agent protocol that a firmware program runs under `cordon run` like any task:
 * it gets a command's first word, prints on stdout, and exits with a status. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/protocol/wire.h"

/* Each program has these two. The second answers a request for an output. */
int program_run(const char *word);
void program_pack(void);

void print(const char *text);
void print_number(uint64_t number);
void print_bytes(const void *bytes, size_t size);
void print_u32(uint32_t value);

/* Frames of the current job. */
void agent_send(enum message message, enum stream stream, const void *body, size_t size);
void agent_flush(void);
void agent_finish(enum job_end end, uint32_t code, const char *reason);
