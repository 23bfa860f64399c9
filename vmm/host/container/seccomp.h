/* A bundle's seccomp profile, as a filter for the guest's kernel. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* `filter` stays empty if the bundle has none. */
bool seccomp_compile(const json_t *config, struct buffer *filter, struct error *error);
