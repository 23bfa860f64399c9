/* Runs commands in the emulated host, which it starts when none is running. */
#pragma once

#include "lib/base/heap.h"
#include "tools/emulate/model.h"

struct emulated_command {
    const struct host_model *model;
    const struct string_list *arguments;
    bool forward_stdin;
    bool terminal; /* streams that are on a terminal here get one there */
    bool uplink;
};

/* Returns the command's exit status, or -1 if Cordon failed. */
int emulated_run(const struct emulated_command *command, struct error *error);
/* Returns once it has ended. That none was running is no failure. */
bool emulated_stop(const struct host_model *model, struct error *error);
