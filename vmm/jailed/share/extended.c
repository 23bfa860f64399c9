#include "jailed/share/extended.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "jailed/share/nodes.h"
#include "jailed/share/place.h"
#include "jailed/share/protection.h"
#include "jailed/share/request.h"
#include "jailed/share/shares.h"
#include "jailed/share/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/share.h"

bool serves_attributes;

/* File systems that stand in for an overlay keep their own bookkeeping under these names. */
static bool is_users(const char *name)
{
    return fnmatch("user.*", name, 0) == 0 &&
           fnmatch("user.@(overlay|fuseoverlayfs|containers).*", name, FNM_EXTMATCH) != 0;
}

static bool is_shown(const char *name)
{
    return is_users(name) || strcmp(name, "security.capability") == 0;
}

static int open_file(const struct request *request, struct place *place, int *file)
{
    int failure = serves_attributes ? place_of_node(place, request->header.nodeid) : ENOSYS;
    if (!failure && (*file = place_open(place, O_RDONLY)) < 0)
        failure = errno == EINVAL ? ENODATA : errno;
    return failure;
}

/* With no room, the guest only asks how much it needs. */
static int answer(struct request *request, uint32_t room, const void *bytes, size_t size)
{
    struct fuse_getxattr_out needed = {.size = (uint32_t)size};
    return room == 0     ? request_answer(request, &needed, sizeof needed)
           : size > room ? ERANGE
                         : request_answer(request, bytes, size);
}

int serve_getxattr(struct request *request)
{
    static char value[XATTR_SIZE_MAX];
    PLACE(place);
    AUTO_CLOSE int file = -1;
    TAKE(request, fuse_getxattr_in, wanted);
    const char *name = request_string(request);
    int failure =
        serves_attributes && !is_shown(name) ? ENODATA : open_file(request, &place, &file);
    ssize_t size = failure ? -1 : fgetxattr(file, name, value, sizeof value);
    return size < 0 ? failure
                          ?: errno == EOPNOTSUPP ? ENODATA
                                                 : errno
                    : answer(request, wanted.size, value, (size_t)size);
}

int serve_listxattr(struct request *request)
{
    static char names[XATTR_LIST_MAX];
    PLACE(place);
    AUTO_CLOSE int file = -1;
    AUTO_BUFFER struct buffer shown = {0};
    TAKE(request, fuse_getxattr_in, wanted);
    int failure = open_file(request, &place, &file);
    ssize_t size = failure ? 0 : flistxattr(file, names, sizeof names);
    for (const char *name = names; name - names < size; name += strlen(name) + 1)
        if (is_shown(name))
            buffer_add(&shown, name, strlen(name) + 1);
    return failure && failure != ENODATA
               ? failure
               : answer(request, wanted.size, buffer_bytes(&shown), shown.length);
}

static int change(struct request *request, const char *name, const struct cursor *value, int flags)
{
    PLACE(place);
    AUTO_CLOSE int file = -1;
    int failure = open_file(request, &place, &file)
                      ?: is_users(name) ? may_change(&place)
                                        : EOPNOTSUPP;
    if (failure)
        return failure;
    struct share *share = place.share;
    if (value && share->size + value->left > share->settings.size_limit)
        return refuse(share, place.path, REFUSED_SIZE);
    struct stat before = place.status;
    if ((value ? fsetxattr(file, name, value->bytes, value->left, flags)
               : fremovexattr(file, name)) < 0)
        return errno;
    share->size += value ? value->left : 0;
    if (!place_look_again(&place) && before.st_size == place.status.st_size)
        node_note_change(place.node, &before, &place.status);
    return 0;
}

int serve_setxattr(struct request *request)
{
    uint32_t size = cursor_u32(&request->body), flags = cursor_u32(&request->body);
    const char *name = request_string(request);
    struct cursor value = cursor_part(&request->body, size);
    return request->body.failed ? EINVAL : change(request, name, &value, (int)flags);
}

int serve_removexattr(struct request *request)
{
    return change(request, request_string(request), NULL, 0);
}
