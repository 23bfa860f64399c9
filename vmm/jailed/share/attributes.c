#include "jailed/share/attributes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "jailed/share/content.h"
#include "jailed/share/links.h"
#include "jailed/share/nodes.h"
#include "jailed/share/owners.h"
#include "jailed/share/place.h"
#include "jailed/share/protection.h"
#include "jailed/share/request.h"
#include "jailed/share/shares.h"
#include "jailed/share/vetting.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/share_device.h"

/* The guest's second begins when it gets the answer. */
#define REMEMBERED_TIME (2 * SECOND * SHARE_CACHE_SECONDS)

static struct fuse_attr describe(const struct place *place)
{
    const struct stat *status = &place->status;
    struct owner owner = owner_of(place);
    AUTO_FREE char *target = S_ISLNK(status->st_mode) ? link_to_show(place) : NULL;
    place->node->told.at = clock_now();
    place->node->told.state = state_of(status);
    return (struct fuse_attr){
        .ino = inode_for_guest(status->st_dev, status->st_ino),
        .size = target ? strlen(target) : (uint64_t)status->st_size,
        .blocks = (uint64_t)status->st_blocks,
        .atime = (uint64_t)status->st_atim.tv_sec,
        .mtime = (uint64_t)status->st_mtim.tv_sec,
        .ctime = (uint64_t)status->st_ctim.tv_sec,
        .atimensec = (uint32_t)status->st_atim.tv_nsec,
        .mtimensec = (uint32_t)status->st_mtim.tv_nsec,
        .ctimensec = (uint32_t)status->st_ctim.tv_nsec,
        .mode = status->st_mode,
        .nlink = (uint32_t)status->st_nlink,
        .uid = owner.uid,
        .gid = owner.gid,
        .rdev = (uint32_t)status->st_rdev,
        .blksize = SHARE_DATA_MAX, /* programs size their buffers by it */
    };
}

/* A share that is one file has no name that the guest could look up again. */
static uint64_t cache_time_of(const struct place *place)
{
    return place->node->parent || S_ISDIR(place->status.st_mode) ? SHARE_CACHE_SECONDS : 0;
}

int describe_entry(struct place *place, struct fuse_entry_out *entry)
{
    int failure = place->exists ? place_adopt(place) : ENOENT;
    if (!failure)
        *entry = (struct fuse_entry_out){.nodeid = place->node->id,
                                         .entry_valid = place->parent ? SHARE_CACHE_SECONDS : 0,
                                         .attr_valid = cache_time_of(place),
                                         .attr = describe(place)};
    return failure;
}

static bool is_remembered(const struct node *node)
{
    return node->told.at && clock_now() - node->told.at < REMEMBERED_TIME;
}

bool is_remembered_otherwise(const struct node *node, const struct stat *status)
{
    return is_remembered(node) && node->told.state != state_of(status);
}

bool any_is_remembered_otherwise(void)
{
    size_t position = 0;
    for (struct node *node; (node = node_next(&position));) {
        PLACE(place);
        if (node->name && is_remembered(node) &&
            (place_of_node(&place, node->id) || !*place.name ||
             is_remembered_otherwise(node, &place.status)))
            return true;
    }
    return false;
}

static int answer_attributes(struct request *request, const struct place *place)
{
    struct fuse_attr_out out = {.attr_valid = cache_time_of(place), .attr = describe(place)};
    return request_answer(request, &out, sizeof out);
}

int serve_getattr(struct request *request)
{
    static const struct fuse_attr_out top = {
        .attr_valid = UINT32_MAX,
        .attr = {.ino = FUSE_ROOT_ID, .mode = S_IFDIR | 0111, .nlink = 2}};
    PLACE(place);
    if (request->header.nodeid == FUSE_ROOT_ID)
        return request_answer(request, &top, sizeof top);
    return place_of_node(&place, request->header.nodeid) ?: answer_attributes(request, &place);
}

/* The share is mounted so that no symlink is followed, should one take the file's place now. */
static int set_mode(const struct place *place, mode_t mode)
{
    if (S_ISLNK(place->status.st_mode))
        return EOPNOTSUPP;
    return error_of(*place->name ? fchmodat(place->folder, place->name, mode, 0)
                                 : fchmod(place->folder, mode));
}

static int set_size(struct place *place, const struct fuse_setattr_in *wanted)
{
    const struct handle *handle = wanted->valid & FATTR_FH ? handle_by_id(wanted->fh) : NULL;
    bool is_open = handle && handle->node == place->node && handle->is_writable;
    int failure = is_open ? 0 : vet_file(place);
    AUTO_CLOSE int file = failure   ? -1
                          : is_open ? descriptor_copy_above(handle->fd, 0)
                                    : place_open(place, O_WRONLY);
    if (file < 0)
        return failure ?: errno;
    return content_resize(place->node, file, wanted->size, wanted->valid & FATTR_KILL_SUIDGID)
               ?: place_look_again(place);
}

static int set_owner(struct place *place, const struct fuse_setattr_in *wanted)
{
    struct owner owner = owner_of(place);
    /* This moves the time of change, and takes away setuid, also where the owner is only noted. */
    if (fchownat(place->folder, place->name, (uid_t)-1, (gid_t)-1, AS_IT_IS) < 0 && errno != EPERM)
        return errno;
    return owner_set(place, (struct owner){wanted->valid & FATTR_UID ? wanted->uid : owner.uid,
                                           wanted->valid & FATTR_GID ? wanted->gid : owner.gid});
}

static struct timespec time_of(bool is_set, bool is_now, uint64_t seconds, uint32_t nanoseconds)
{
    return (struct timespec){(time_t)seconds, !is_set  ? UTIME_OMIT
                                              : is_now ? UTIME_NOW
                                                       : (long)nanoseconds};
}

static int set_all(struct place *place, const struct fuse_setattr_in *wanted)
{
    uint32_t valid = wanted->valid;
    mode_t mode = wanted->mode & 07777;
    const struct timespec times[] = {
        time_of(valid & FATTR_ATIME, valid & FATTR_ATIME_NOW, wanted->atime, wanted->atimensec),
        time_of(valid & FATTR_MTIME, valid & FATTR_MTIME_NOW, wanted->mtime, wanted->mtimensec)};
    int failure =
        valid & FATTR_MODE ? may_have_mode(place, (place->status.st_mode & S_IFMT) | mode) : 0;
    if (!failure && valid & FATTR_SIZE)
        failure = set_size(place, wanted);
    struct stat before = place->status;
    if (!failure && valid & (FATTR_UID | FATTR_GID))
        failure = set_owner(place, wanted);
    if (!failure && valid & FATTR_MODE)
        failure = set_mode(place, mode);
    if (!failure && valid & (FATTR_ATIME | FATTR_MTIME))
        failure = error_of(utimensat(place->folder, place->name, times, AS_IT_IS));
    /* Only the host can have changed the size since. */
    if (!place_look_again(place) && before.st_size == place->status.st_size)
        node_note_change(place->node, &before, &place->status);
    return failure;
}

int serve_setattr(struct request *request)
{
    PLACE(place);
    TAKE(request, fuse_setattr_in, wanted);
    return place_of_node(&place, request->header.nodeid) ?: may_change(&place) ?: set_all(&place, &wanted) ?:
           answer_attributes(request, &place);
}

int serve_statfs(struct request *request)
{
    const struct node *node = node_by_id(request->header.nodeid);
    const struct share *share = node ? node->share : NULL;
    AUTO_CLOSE int top =
        share ? openat(shares_folder, share->settings.key, O_PATH | O_CLOEXEC) : -1;
    struct statfs system = {.f_bsize = 4096};
    if (share && fstatfs(top, &system) < 0)
        return errno;
    uint64_t unit = (uint64_t)system.f_bsize;
    uint64_t blocks = share ? share->settings.size_limit / unit : 0;
    uint64_t spare = share ? MIN(blocks - MIN(blocks, share->size / unit), system.f_bavail) : 0;
    struct fuse_statfs_out out = {
        {.blocks = MIN(blocks, system.f_blocks),
         .bfree = spare,
         .bavail = spare,
         .files = share ? share->settings.entry_limit : 0,
         .ffree = share ? share->settings.entry_limit - share->entries : 0,
         .bsize = (uint32_t)unit,
         .frsize = (uint32_t)unit,
         .namelen = NAME_MAX}};
    return request_answer(request, &out, sizeof out);
}
