/* Opening, reading and writing files. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "jailed/share/attributes.h"
#include "jailed/share/content.h"
#include "jailed/share/nodes.h"
#include "jailed/share/place.h"
#include "jailed/share/protection.h"
#include "jailed/share/request.h"
#include "jailed/share/shares.h"
#include "jailed/share/vetting.h"
#include "lib/protocol/share_device.h"

/* A guest would read a file that has just changed only up to the size that it remembers. ESTALE
 * makes its kernel ask anew and open again, but only once, so the second try must pass. */
static bool must_ask_anew(const struct request *request, const struct place *place)
{
    enum { TRIES_KEPT = 64 };
    static struct {
        uint64_t node;
        uint32_t thread;
    } tries[TRIES_KEPT];
    static size_t next;
    for (size_t i = 0; i < TRIES_KEPT; i++) {
        if (tries[i].node == place->node->id && tries[i].thread == request->header.pid) {
            tries[i].node = 0;
            return false;
        }
    }
    if (!is_remembered_otherwise(place->node, &place->status))
        return false;
    next = (next + 1) % TRIES_KEPT;
    tries[next].node = place->node->id;
    tries[next].thread = request->header.pid;
    return true;
}

int serve_open(struct request *request)
{
    PLACE(place);
    TAKE(request, fuse_open_in, wanted);
    int access = (int)wanted.flags & O_ACCMODE;
    int failure = place_of_node(&place, request->header.nodeid);
    if (failure)
        return failure;
    if (!S_ISREG(place.status.st_mode))
        return EINVAL;
    /* The host may have put a new file under the name by which the guest asks. */
    if (must_ask_anew(request, &place) || (!*place.name && place.node->name))
        return ESTALE;
    if ((failure = (access == O_RDONLY ? 0 : may_change(&place)) ?: vet_file(&place)))
        return failure;
    int file = place_open(&place, access);
    if (file < 0)
        return errno;
    const struct handle *handle = handle_open(place.node, file, access != O_RDONLY);
    if (!handle)
        return ENFILE;
    struct fuse_open_out out = {.fh = handle->id,
                                .open_flags = place.node->is_cached ? FOPEN_KEEP_CACHE : 0};
    place.node->is_cached = true;
    return request_answer(request, &out, sizeof out);
}

int serve_read(struct request *request)
{
    TAKE(request, fuse_read_in, wanted);
    const struct handle *handle = handle_by_id(wanted.fh);
    if (!handle)
        return ESTALE;
    if (wanted.size > SHARE_DATA_MAX)
        return EINVAL;
    ssize_t size = pread(handle->fd, buffer_reserve(request->answer, wanted.size), wanted.size,
                         (off_t)wanted.offset);
    if (size < 0)
        return errno;
    request->answer->length += (size_t)size;
    return vet_read(handle, wanted.offset, (uint64_t)size);
}

int serve_write(struct request *request)
{
    TAKE(request, fuse_write_in, wanted);
    struct cursor bytes = cursor_part(&request->body, wanted.size);
    const struct handle *handle = handle_by_id(wanted.fh);
    if (!handle)
        return ESTALE;
    if (!handle->is_writable || request->body.failed || wanted.offset > INT64_MAX)
        return EINVAL;
    /* The guest's idea of the end may be a second old. */
    bool appends = wanted.flags & O_APPEND && !(wanted.write_flags & FUSE_WRITE_CACHE);
    int failure = content_write(handle->node, handle->fd, appends ? -1 : (int64_t)wanted.offset,
                                &bytes, wanted.write_flags & FUSE_WRITE_KILL_SUIDGID);
    struct fuse_write_out out = {.size = (uint32_t)bytes.left};
    return failure ?: request_answer(request, &out, sizeof out);
}

int serve_fsync(struct request *request)
{
    TAKE(request, fuse_fsync_in, wanted);
    const struct handle *handle = handle_by_id(wanted.fh);
    return handle ? error_of(fsync(handle->fd)) : ESTALE;
}

int serve_release(struct request *request)
{
    TAKE(request, fuse_release_in, wanted);
    struct handle *handle = handle_by_id(wanted.fh);
    struct stat status;
    if (!handle)
        return 0;
    if (!handle->node->name && handle->node->handle_count == 1 && fstat(handle->fd, &status) == 0 &&
        S_ISREG(status.st_mode) && status.st_nlink == 0)
        share_release(handle->node->share, (uint64_t)status.st_size, 0);
    handle_close(handle);
    return 0;
}
