/* What a guest may not change in a writable share, because the host would run it unasked.
 *
 * Most of it is known by its name. Git is not: it takes any folder with a HEAD and refs for a
 * repository, so in such a folder the configuration and the hooks are read-only, and a folder that
 * has either cannot be made into one. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "jailed/share/place.h"
#include "jailed/share/shares.h"

/* By its path alone. */
bool path_is_protected(const struct share *share, const char *path, bool is_folder);
/* Whether git would take it for a repository's configuration or hooks, or a part of them. */
bool path_is_gits(const struct share *share, const char *path);

/* Whether what is at the place may be changed, renamed or removed. */
int may_change(const struct place *place);
/* Whether something of this mode may come to be at the place, in place of what may be there. */
int may_put(const struct place *place, mode_t mode);
/* Whether the file at the place may have this mode. */
int may_have_mode(const struct place *place, mode_t mode);

/* Another sandbox may have the same folder. Neither may add a name between the other's check and
 * its act. */
#define TAKE_TURN(whose) \
    __attribute__((cleanup(turn_end))) const struct share *turn = turn_begin(whose)
const struct share *turn_begin(const struct share *share);
void turn_end(const struct share **share);
