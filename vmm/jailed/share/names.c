/* Looking names up, making them and removing them. */
#include "jailed/share/names.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jailed/share/attributes.h"
#include "jailed/share/links.h"
#include "jailed/share/nodes.h"
#include "jailed/share/owners.h"
#include "jailed/share/place.h"
#include "jailed/share/protection.h"
#include "jailed/share/request.h"
#include "jailed/share/shares.h"
#include "jailed/share/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/share.h"
#include "lib/protocol/share_device.h"

static int answer_entry(struct request *request, struct place *place)
{
    struct fuse_entry_out entry;
    return describe_entry(place, &entry) ?: request_answer(request, &entry, sizeof entry);
}

static int look_up_share(struct request *request, const char *name)
{
    PLACE(place);
    if (strcmp(name, SHARE_PROBE) == 0)
        return any_is_remembered_otherwise() ? EAGAIN : ENOENT;
    AUTO_FREE char *key = heap_format("%.*s", (int)strcspn(name, ":"), name);
    struct share *share = share_find(key);
    char *rest = strchr(name, ':');
    if (!share || !rest)
        return ENOENT;
    share->uid = (uid_t)strtoul(rest + 1, &rest, 10);
    share->gid = (gid_t)strtoul(rest + (*rest == ':'), NULL, 10);
    return place_of_top(&place, share) ?: answer_entry(request, &place);
}

int serve_lookup(struct request *request)
{
    PLACE(place);
    const char *name = request_string(request);
    if (request->header.nodeid == FUSE_ROOT_ID)
        return look_up_share(request, name);
    return place_of_name(&place, request->header.nodeid, name) ?: answer_entry(request, &place);
}

int serve_readlink(struct request *request)
{
    PLACE(place);
    int failure = place_of_node(&place, request->header.nodeid);
    AUTO_FREE char *target = failure ? NULL : link_to_show(&place);
    if (!target)
        return failure ?: errno;
    for (size_t i = 0; i < place.share->settings.secret_count; i++)
        if (secret_mark_is_in(&place.share->settings.secrets[i], (const uint8_t *)target,
                              strlen(target)))
            return refuse(place.share, place.path, REFUSED_CREDENTIAL);
    return request_answer(request, target, strlen(target));
}

int may_add(const struct place *place, mode_t mode)
{
    const struct share *share = place->share;
    return place->exists ? EEXIST : may_put(place, mode) ?: may_have_mode(place, mode) ?:
           share->entries >= share->settings.entry_limit ? refuse(share, place->path, REFUSED_ENTRIES) : 0;
}

/* A change of owner takes setuid away. */
static int adopt_new(struct request *request, struct place *place, mode_t mode)
{
    int failure = place_look_again(place);
    place->share->entries++;
    place->share->made++;
    struct node *former = failure ? NULL : node_by_status(place->share, &place->status);
    if (former)
        node_unlink(former);
    failure = failure ?: place_adopt(place) ?: owner_set_first(place, (struct owner){request->header.uid, request->header.gid});
    if (!failure && S_ISREG(mode) && mode & (S_ISUID | S_ISGID))
        failure = error_of(fchmodat(place->folder, place->name, mode & 07777, 0));
    failure = failure ?: place_look_again(place);
    if (!failure && place->status.st_size == 0) {
        place->node->vetted = place->node->read = stamp_of(&place->status);
        place->node->is_cached = true;
    }
    return failure ?: answer_entry(request, place);
}

static int create(const struct place *place, mode_t mode, const char *target)
{
    AUTO_FREE char *stored = target ? link_to_store(place, target) : NULL;
    return stored          ? symlinkat(stored, place->folder, place->name)
           : S_ISDIR(mode) ? mkdirat(place->folder, place->name, mode & 07777)
                           : mknodat(place->folder, place->name, mode, 0);
}

/* With `access` of 0 or more it is a plain file, and is opened too. */
static int make(struct request *request, const char *name, mode_t mode, const char *target,
                int access)
{
    PLACE(place);
    const struct node *parent = node_by_id(request->header.nodeid);
    TAKE_TURN(parent ? parent->share : NULL);
    int failure = place_of_name(&place, request->header.nodeid, name);
    if ((failure = failure == ENOENT ? EPERM : failure ?: may_add(&place, mode)))
        return failure;
    if (access < 0)
        return error_of(create(&place, mode, target)) ?: adopt_new(request, &place, mode);
    AUTO_CLOSE int file =
        openat(place.folder, name, access | O_CREAT | O_EXCL | O_CLOEXEC, mode & 07777);
    if ((failure = error_of(file) ?: adopt_new(request, &place, mode)))
        return failure;
    const struct handle *handle =
        handle_open(place.node, descriptor_take(&file), access != O_RDONLY);
    return handle ? request_answer(request, &(struct fuse_open_out){.fh = handle->id},
                                   sizeof(struct fuse_open_out))
                  : ENFILE;
}

int serve_mknod(struct request *request)
{
    TAKE(request, fuse_mknod_in, wanted);
    mode_t mode = wanted.mode & (S_IFMT | 07777);
    return S_ISDIR(mode) || !(mode & S_IFMT)
               ? EINVAL
               : make(request, request_string(request), mode, NULL, -1);
}

int serve_mkdir(struct request *request)
{
    TAKE(request, fuse_mkdir_in, wanted);
    return make(request, request_string(request), S_IFDIR | (wanted.mode & 07777), NULL, -1);
}

int serve_symlink(struct request *request)
{
    const char *name = request_string(request);
    return make(request, name, S_IFLNK, request_string(request), -1);
}

/* If another has just made it, the guest's kernel looks again, and opens that one. */
int serve_create(struct request *request)
{
    TAKE(request, fuse_create_in, wanted);
    int failure = make(request, request_string(request), S_IFREG | (wanted.mode & 07777), NULL,
                       (int)wanted.flags & O_ACCMODE);
    return failure == EEXIST && !(wanted.flags & O_EXCL) ? ESTALE : failure;
}

void note_removal(struct place *place)
{
    struct share *share = place->share;
    bool is_last = S_ISDIR(place->status.st_mode) || place->status.st_nlink <= 1;
    bool is_freed = is_last && S_ISREG(place->status.st_mode) &&
                    !(place->node && place->node->handle_count > 0);
    share->removed++;
    share_release(share, is_freed ? (uint64_t)place->status.st_size : 0, 1);
    if (place->node && is_last)
        node_unlink(place->node);
    else if (place->node)
        place->node->told.at = 0;
    place->node = NULL;
}

int serve_unlink(struct request *request)
{
    PLACE(place);
    int failure = place_of_name(&place, request->header.nodeid, request_string(request));
    failure = failure ?: !place.exists ? ENOENT : may_change(&place) ?:
              error_of(unlinkat(place.folder, place.name, request->header.opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0));
    if (!failure)
        note_removal(&place);
    return failure;
}
