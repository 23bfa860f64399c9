/* Reads the disk of a guest that no longer answers, through a fresh one: Cordon's own kernel, with
 * no network device and no way to write. The host mounts nothing, and believes this guest no more
 * than any other. */
#pragma once

#include "host/sandbox/sandbox.h"
#include "lib/base/error.h"
#include "lib/protocol/machine.h"

/* Whether there can be anything to read, and nobody has asked Cordon to stop. */
bool salvage_is_possible(const struct sandbox *sandbox);
/* Kills the sandbox's guest, if it still runs. After that the sandbox takes jobs again, until the
 * caller drops the machine; it must do so whenever the sandbox is left salvaging. */
bool salvage_begin(struct sandbox *sandbox, struct machine *machine, struct error *error);
