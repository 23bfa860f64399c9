/* Has cordon-kernel make an entry's parts. The supervisor copies and hashes, and parses nothing. */
#pragma once

#include "jail/spawn.h"
#include "supervisor/kernel_cache.h"
#include "supervisor/module_files.h"

struct kernel_sources {
    int kernel;
    int initramfs; /* Cordon's own */
    const struct module_files *modules;
};

/* The parts have no names yet. A signal that stops the run cuts this short. */
bool kernel_helper_run(struct kernel_entry *entry, const struct kernel_sources *sources,
                       struct waivers waivers, struct error *error);
/* Waits a moment, or until `fd` can be read. Fails if such a signal has come. */
bool kernel_helper_pause(int fd, bool *is_ready, struct error *error);
