/* Reading folders. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "jailed/share/attributes.h"
#include "jailed/share/nodes.h"
#include "jailed/share/place.h"
#include "jailed/share/request.h"
#include "jailed/share/shares.h"
#include "lib/protocol/share_device.h"

int serve_opendir(struct request *request)
{
    PLACE(place);
    int failure = place_of_node(&place, request->header.nodeid);
    if (failure || !*place.name)
        return failure ?: ESTALE;
    int folder = place_open(&place, O_RDONLY | O_DIRECTORY);
    if (folder < 0)
        return errno;
    const struct handle *handle = handle_open(place.node, folder, false);
    if (!handle)
        return ENFILE;
    return request_answer(request, &(struct fuse_open_out){.fh = handle->id},
                          sizeof(struct fuse_open_out));
}

/* The guest may have the dots, and whatever it could look up. */
static bool is_listed(const struct handle *handle, const char *path, const struct dirent64 *found,
                      struct fuse_entry_out *entry)
{
    struct share *share = handle->node->share;
    PLACE(place);
    if (strcmp(found->d_name, ".") == 0 || strcmp(found->d_name, "..") == 0)
        return true;
    if (!entry && found->d_type != DT_UNKNOWN) {
        AUTO_FREE char *inner = heap_format("%s/%s", path, found->d_name);
        return !path_is_hidden(share, inner, found->d_type == DT_DIR);
    }
    int failure = place_within(&place, share, handle->node->id, handle->fd, path, found->d_name);
    if (!failure && entry)
        describe_entry(&place, entry);
    return failure != ENOENT &&
           !(failure && place.path && path_is_hidden(share, place.path, found->d_type == DT_DIR));
}

/* False if there is no room for it. */
static bool add(struct request *request, const struct handle *handle, const char *path,
                const struct dirent64 *found, size_t *room)
{
    static const uint8_t padding[sizeof(uint64_t)];
    bool has_entry = request->header.opcode == FUSE_READDIRPLUS;
    struct fuse_entry_out entry = {0};
    struct fuse_dirent listed = {inode_for_guest(handle->node->device, found->d_ino),
                                 (uint64_t)found->d_off, (uint32_t)strlen(found->d_name),
                                 found->d_type};
    size_t size = FUSE_DIRENT_SIZE(&listed) + (has_entry ? sizeof entry : 0);
    if (size > *room)
        return false;
    if (!is_listed(handle, path, found, has_entry ? &entry : NULL))
        return true;
    *room -= size;
    request_answer(request, &entry, has_entry ? sizeof entry : 0);
    request_answer(request, &listed, FUSE_NAME_OFFSET);
    request_answer(request, found->d_name, listed.namelen);
    request_answer(request, padding, FUSE_DIRENT_SIZE(&listed) - FUSE_NAME_OFFSET - listed.namelen);
    return true;
}

int serve_readdir(struct request *request)
{
    static _Alignas(struct dirent64) char block[4096];
    PLACE(place);
    TAKE(request, fuse_read_in, wanted);
    const struct handle *handle = handle_by_id(wanted.fh);
    size_t room = MIN(wanted.size, SHARE_DATA_MAX);
    /* A folder that has been moved out of the share is listed no further. */
    int failure = handle ? place_of_node(&place, handle->node->id) : ESTALE;
    if (failure || !*place.name)
        return failure ?: ENOENT;
    if (!S_ISDIR(place.status.st_mode))
        return ENOTDIR;
    ssize_t size = lseek(handle->fd, (off_t)wanted.offset, SEEK_SET);
    while (size >= 0 && (size = getdents64(handle->fd, block, sizeof block)) > 0) {
        for (const char *next = block; next < block + size;) {
            const struct dirent64 *found = (const struct dirent64 *)next;
            if (!add(request, handle, place.path, found, &room))
                return 0;
            next += found->d_reclen;
        }
    }
    return error_of(size);
}
