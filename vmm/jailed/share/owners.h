/* Who owns a file. A share that keeps owners has the host's own. In any other, the files stay the
 * host user's: the guest sees the share's owner, or what it has set while this server runs. */
#pragma once

#include <sys/types.h>

#include "jailed/share/place.h"

struct owner {
    uid_t uid;
    gid_t gid;
};

struct owner owner_of(const struct place *place);
int owner_set(struct place *place, struct owner owner);
/* Of a file that `maker` has just made. */
int owner_set_first(struct place *place, struct owner maker);
