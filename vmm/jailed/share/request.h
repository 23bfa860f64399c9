/* One FUSE request, and the operations that answer it. Each returns 0 or an errno. */
#pragma once

#include <linux/fuse.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

struct request {
    struct fuse_in_header header;
    struct cursor body;
    struct buffer *answer;
};

/* Reads a structure of the protocol's. One that is cut short is all zeros, and the body has failed.
 */
#define TAKE(request, type, name) \
    struct type name = {0}; \
    cursor_copy(&(request)->body, &(name), sizeof(name))

/* Up to a NUL. "" once the body has failed, and no name is empty. */
static inline const char *request_string(struct request *request)
{
    struct cursor *body = &request->body;
    const uint8_t *end =
        body->failed || body->left == 0 ? NULL : memchr(body->bytes, 0, body->left);
    const char *text = end ? (const char *)body->bytes : "";
    cursor_part(body, end ? (size_t)(end - body->bytes) + 1 : body->left + 1);
    return text;
}

static inline int request_answer(struct request *request, const void *bytes, size_t size)
{
    buffer_add(request->answer, bytes, size);
    return 0;
}

typedef int operation(struct request *request);

operation serve_lookup, serve_readlink, serve_mknod, serve_mkdir, serve_symlink, serve_create,
    serve_unlink;
operation serve_rename, serve_link;
operation serve_getattr, serve_setattr, serve_statfs;
operation serve_getxattr, serve_setxattr, serve_listxattr, serve_removexattr;
operation serve_open, serve_read, serve_write, serve_fsync, serve_release;
operation serve_opendir, serve_readdir;
