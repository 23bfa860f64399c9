/* Has cordon-kernel make an entry's parts. The supervisor copies and hashes, and parses nothing. */
#pragma once

#include "host/kernels/cache.h"
#include "host/kernels/module_files.h"
#include "lib/jail/helper.h"

struct kernel_sources {
    int kernel;
    int initramfs; /* Cordon's own */
    const struct module_files *modules;
};

/* The parts have no names yet. A signal that stops the run cuts this short. */
bool kernel_helper_run(struct kernel_entry *entry, const struct kernel_sources *sources,
                       struct waivers waivers, struct error *error);
