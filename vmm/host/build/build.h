/* `cordon image build`: each stage runs in a sandbox of its own, under the user's policy. So no
 * step can touch another stage's result, and what a guest returns is cached only for builds that
 * have taken the very same steps. lib/protocol/build.h says who does what. */
#pragma once

#include "host/build/state.h"
#include "host/images/sources.h"

bool import_from_sandboxed_build(struct import *import, const char *folder,
                                 const struct build_options *options,
                                 const struct sandboxed_build *sandboxed, struct error *error);
