/* What makes a small machine look like a container on a developer's. docs/guest.md has the rest. */
#pragma once

#include "lib/base/error.h"

/* At the boot, so that a start from a template pays nothing for it. */
bool likeness_apply_settings(struct error *error);
/* In the new root. An overlay cannot hold another's upper layer, so if the image has a container
 * engine, the empty folders of its store are put straight on the writable disk. */
bool likeness_make_room_for_engines(struct error *error);
