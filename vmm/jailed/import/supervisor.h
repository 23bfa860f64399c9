/* The helper's side of its control socket. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"
#include "lib/formats/mosaic.h"
#include "lib/protocol/import.h"

/* Begins a step of `total` bytes. */
PRINTF_LIKE(2) void supervisor_step(uint64_t total, const char *format, ...);
void supervisor_advance(uint64_t bytes);

/* Asks for a file of the source folder. If it cannot be had, the supervisor ends the helper. */
int supervisor_borrow(const char *path);

/* Has a layer converted meanwhile. `path` is as for a loan, or NULL. */
void supervisor_convert(const struct large_layer *layer, const char *path);

/* The next of those, once it is ready. */
const struct mosaic *supervisor_take_layer(void);

/* Reports the error, or success if that is NULL. */
_Noreturn void supervisor_finish(const struct error *error);
