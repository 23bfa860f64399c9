/* Symlinks. The server follows none, but the host's tools would. So one that a guest makes, and
 * that could lead out of a guarded share, is stored with a prefix that makes it lead nowhere. The
 * guest reads it back as it wrote it. */
#pragma once

#include <stdbool.h>

#include "jailed/share/place.h"

/* For a link at `path`. */
bool link_leads_out(const char *path, const char *target);

/* Each gives a new string: what to store, and what the guest is to read. The second is NULL with
 * errno on failure. */
char *link_to_store(const struct place *place, const char *target);
char *link_to_show(const struct place *place);

/* Whether moving it would leave a link that leads out, where there was none. */
bool link_would_escape(const struct place *place, const char *new_path, bool is_moved_itself);
