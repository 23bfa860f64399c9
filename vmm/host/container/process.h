/* The specification's `process`, as a command for the guest. */
#pragma once

#include "host/sandbox/command.h"
#include "lib/protocol/container.h"

struct process {
    struct command_options options; /* without `forward_stdin`, `role` and `container` */
    struct credentials credentials;
    char user[24]; /* UID:GID */
};

#define AUTO_PROCESS __attribute__((cleanup(process_free)))

/* Checks and reads the document's `process`. The result points into the document. */
bool process_read(const json_t *config, struct process *process, struct error *error);
void process_free(struct process *process);

/* The names of those that a guest has, by their numbers. */
json_t *process_capabilities(void);
