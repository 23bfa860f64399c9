/* The kinds of emulated host: one for each architecture. */
#pragma once

#include "lib/base/error.h"

struct host_model {
    const char *architecture;
    const char *qemu, *machine, *cpu;
    const char *kernel_words;
};

const struct host_model *own_host_model(void);
/* By the name of its architecture. NULL unless a build on this machine can make it. */
const struct host_model *host_model_named(const char *name, struct error *error);

/* A file that the emulated host boots from, as a new path. */
char *host_model_file(const struct host_model *model, const char *name);
/* What stands in for the machine's /usr, whose programs it cannot run, as a new path. NULL for
 * this machine's own architecture. */
char *host_model_usr(const struct host_model *model);
