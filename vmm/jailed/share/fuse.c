#include "jailed/share/fuse.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "jailed/share/request.h"
#include "lib/protocol/share_device.h"

enum { MINOR_VERSION = 33, PAGE = 4096 };

/* The server keeps nothing of this, so a guest that was restored need not ask again. */
static int serve_init(struct request *request)
{
    uint32_t major = cursor_u32(&request->body), minor = cursor_u32(&request->body);
    struct fuse_init_out agreed = {.major = FUSE_KERNEL_VERSION,
                                   .minor = MIN(minor, MINOR_VERSION),
                                   .max_write = SHARE_DATA_MAX,
                                   .time_gran = 1,
                                   .max_pages = SHARE_DATA_MAX / PAGE};
    agreed.max_readahead = cursor_u32(&request->body);
    agreed.flags =
        cursor_u32(&request->body) &
        (FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_AUTO_INVAL_DATA | FUSE_DO_READDIRPLUS |
         FUSE_READDIRPLUS_AUTO | FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES | FUSE_HANDLE_KILLPRIV_V2);
    return major == FUSE_KERNEL_VERSION ? request_answer(request, &agreed, sizeof agreed) : EPROTO;
}

static int serve_nothing(struct request *request)
{
    return 0;
}

/* Any other is ENOSYS. A guest then does without it, or keeps it to itself, as it does with locks.
 */
static operation *const operations[] = {
    [FUSE_INIT] = serve_init,           [FUSE_DESTROY] = serve_nothing,
    [FUSE_LOOKUP] = serve_lookup,       [FUSE_READLINK] = serve_readlink,
    [FUSE_MKNOD] = serve_mknod,         [FUSE_MKDIR] = serve_mkdir,
    [FUSE_SYMLINK] = serve_symlink,     [FUSE_CREATE] = serve_create,
    [FUSE_UNLINK] = serve_unlink,       [FUSE_RMDIR] = serve_unlink,
    [FUSE_RENAME] = serve_rename,       [FUSE_RENAME2] = serve_rename,
    [FUSE_LINK] = serve_link,           [FUSE_GETATTR] = serve_getattr,
    [FUSE_SETATTR] = serve_setattr,     [FUSE_STATFS] = serve_statfs,
    [FUSE_GETXATTR] = serve_getxattr,   [FUSE_SETXATTR] = serve_setxattr,
    [FUSE_LISTXATTR] = serve_listxattr, [FUSE_REMOVEXATTR] = serve_removexattr,
    [FUSE_OPEN] = serve_open,           [FUSE_READ] = serve_read,
    [FUSE_WRITE] = serve_write,         [FUSE_FSYNC] = serve_fsync,
    [FUSE_FSYNCDIR] = serve_fsync,      [FUSE_RELEASE] = serve_release,
    [FUSE_RELEASEDIR] = serve_release,  [FUSE_OPENDIR] = serve_opendir,
    [FUSE_READDIR] = serve_readdir,     [FUSE_READDIRPLUS] = serve_readdir,
};

void fuse_serve(struct cursor message, struct buffer *answer)
{
    struct request request = {.body = message, .answer = answer};
    struct fuse_out_header header = {0};
    cursor_copy(&request.body, &request.header, sizeof request.header);
    uint32_t code = request.header.opcode;
    /* A node lasts as long as its file, so there is nothing to forget. */
    if (code == FUSE_FORGET || code == FUSE_BATCH_FORGET || code == FUSE_INTERRUPT)
        return;
    buffer_add(answer, &header, sizeof header);
    int failure =
        code < COUNT_OF(operations) && operations[code] ? operations[code](&request) : ENOSYS;
    if (failure)
        answer->length = sizeof header;
    header = (struct fuse_out_header){(uint32_t)answer->length, -failure, request.header.unique};
    memcpy(buffer_bytes(answer), &header, sizeof header);
}
