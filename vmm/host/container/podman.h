/* Podman gives a container the annotations of its image's manifest, and a bundle does not say which
 * came from there. Its store does. */
#pragma once

#include "host/container/plan.h"

/* Fails if this is Podman's container, and the annotation that picks its policy may be its image's.
 */
bool podman_check_annotation(const struct plan *plan, struct error *error);
