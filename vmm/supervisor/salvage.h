/* Reads the disk of a guest that no longer answers, through a fresh one: Cordon's own kernel, with
 * no network device and no way to write. The host mounts nothing, and believes this guest no more
 * than any other. For as long as it runs, it stands in the sandbox in the place of the one that was
 * lost. */
#pragma once

#include "supervisor/sandbox.h"

struct salvage {
    struct sandbox *sandbox; /* NULL until it has begun */
    struct machine machine;
    struct vm lost;
};

#define SALVAGE(name) __attribute__((cleanup(salvage_end))) struct salvage name = {0}

/* Whether there can be anything to read, and nobody has asked Cordon to stop. */
bool salvage_is_possible(const struct sandbox *sandbox);
/* Kills the sandbox's guest, if it still runs. After that the sandbox takes jobs again. */
bool salvage_begin(struct salvage *salvage, struct sandbox *sandbox, struct error *error);
void salvage_end(struct salvage *salvage);
