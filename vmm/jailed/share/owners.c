#include "jailed/share/owners.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jailed/share/nodes.h"
#include "jailed/share/place.h"
#include "jailed/share/shares.h"
#include "lib/base/clock.h"

/* 0 where the file system does not say. */
static int64_t birth_of(const struct place *place)
{
    struct statx status;
    bool is_known = statx(place->folder, place->name, AS_IT_IS, STATX_BTIME, &status) == 0 &&
                    status.stx_mask & STATX_BTIME;
    return is_known ? status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec : 0;
}

struct owner owner_of(const struct place *place)
{
    const struct share *share = place->share;
    const struct node *node = place->node;
    if (share->settings.keeps_owners)
        return (struct owner){place->status.st_uid, place->status.st_gid};
    return node->owner.is_set && node->owner.born == birth_of(place)
               ? (struct owner){node->owner.uid, node->owner.gid}
               : (struct owner){share->uid, share->gid};
}

int owner_set(struct place *place, struct owner owner)
{
    const struct share *share = place->share;
    struct node *node = place->node;
    if (share->settings.keeps_owners)
        return error_of(fchownat(place->folder, place->name, owner.uid, owner.gid, AS_IT_IS));
    node->owner.is_set = owner.uid != share->uid || owner.gid != share->gid;
    node->owner.uid = owner.uid;
    node->owner.gid = owner.gid;
    node->owner.born = node->owner.is_set ? birth_of(place) : 0;
    return 0;
}

int owner_set_first(struct place *place, struct owner maker)
{
    struct place parent = {.share = place->share,
                           .folder = place->folder,
                           .name = "",
                           .node = node_by_id(place->parent)};
    int failure = parent.node ? place_look_again(&parent) : ESTALE;
    if (failure)
        return failure;
    if (parent.status.st_mode & S_ISGID)
        maker.gid = owner_of(&parent).gid;
    /* When root runs Cordon, what a task makes in a user's folder is that user's. */
    if (!place->share->settings.keeps_owners && parent.status.st_uid != place->status.st_uid)
        (void)!fchownat(place->folder, place->name, parent.status.st_uid, parent.status.st_gid,
                        AS_IT_IS);
    return owner_set(place, maker);
}
