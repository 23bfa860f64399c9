#include "jailed/share/content.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "jailed/share/nodes.h"
#include "jailed/share/place.h"
#include "jailed/share/shares.h"
#include "jailed/share/supervisor.h"
#include "lib/base/cursor.h"
#include "lib/base/heap.h"
#include "lib/protocol/share.h"

static int prepare(const struct node *node, int file, uint64_t size, bool drops_setuid,
                   const struct stat *before)
{
    const struct share *share = node->share;
    uint64_t growth = size - MIN(size, (uint64_t)before->st_size);
    if (size > INT64_MAX)
        return EFBIG;
    if (growth > share->settings.size_limit - MIN(share->settings.size_limit, share->size)) {
        AUTO_FREE char *path = path_of_node(node);
        return refuse(share, path ?: "", REFUSED_SIZE);
    }
    mode_t dropped = S_ISUID | (before->st_mode & S_IXGRP ? S_ISGID : 0);
    if (before->st_mode & dropped && (drops_setuid || !share->settings.keeps_setuid))
        return error_of(fchmod(file, before->st_mode & 07777 & ~dropped));
    return 0;
}

static void account(struct node *node, int file, const struct stat *before, uint64_t size)
{
    struct stat after;
    node->share->size += size;
    share_release(node->share, (uint64_t)before->st_size, 0);
    /* With another size, the host has written too. */
    if (fstat(file, &after) == 0 && (uint64_t)after.st_size == size)
        node_note_change(node, before, &after);
}

int content_resize(struct node *node, int file, uint64_t size, bool drops_setuid)
{
    struct stat before;
    int failure = error_of(fstat(file, &before)) ?: prepare(node, file, size, drops_setuid, &before) ?:
                  error_of(ftruncate(file, (off_t)size));
    if (!failure)
        account(node, file, &before, size);
    return failure;
}

int content_write(struct node *node, int file, int64_t offset, struct cursor *bytes,
                  bool drops_setuid)
{
    struct stat before;
    if (fstat(file, &before) < 0)
        return errno;
    uint64_t start = (uint64_t)(offset < 0 ? before.st_size : offset);
    int failure = prepare(node, file, start + bytes->left, drops_setuid, &before);
    ssize_t written = failure ? -1
                              : pwritev2(file, &(struct iovec){(void *)bytes->bytes, bytes->left},
                                         1, (off_t)start, offset < 0 ? RWF_APPEND : 0);
    if (written < 0)
        return failure ?: errno;
    bytes->left = (size_t)written;
    node->share->written += bytes->left;
    account(node, file, &before, MAX(written ? start + bytes->left : 0, (uint64_t)before.st_size));
    return 0;
}
