#include "jailed/import/content.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "jailed/import/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/import.h"

static uint64_t spool_size;

bool content_read(struct content *content, uint64_t offset, void *bytes, size_t size,
                  struct error *error)
{
    INVARIANT(offset <= content->size && size <= content->size - offset);
    if (content->fd < 0)
        content->fd = supervisor_borrow(content->path);
    if (read_exact_at(content->fd, bytes, size, content->offset + offset))
        return true;
    const char *name = content->path ?: "it";
    return errno == ENODATA
               ? fail(error, "%s changed while it was read; import it when it is at rest", name)
               : fail_errno(error, "cannot read %s", name);
}

void content_close(struct content *content)
{
    if (content->path)
        descriptor_close(&content->fd);
}

bool content_digest(struct content *content, struct digest *digest, struct error *error)
{
    static uint8_t block[256 << 10];
    struct hasher hasher = hasher_start();
    for (uint64_t at = 0; at < content->size; at += sizeof block) {
        size_t size = MIN(sizeof block, content->size - at);
        if (!content_read(content, at, block, size, error))
            return false;
        hasher_add(&hasher, block, size);
        supervisor_advance(size);
    }
    *digest = hasher_finish(&hasher);
    return true;
}

struct content spool_begin(void)
{
    return (struct content){.fd = IMPORT_FD_SPOOL, .offset = spool_size};
}

bool spool_add(struct content *content, const void *bytes, size_t size, struct error *error)
{
    INVARIANT(content->offset + content->size == spool_size && size > 0);
    /* Zeros are left as a hole, but for the last, which gives the file its length. */
    size_t hole = is_all_zeros(bytes, size) ? size - 1 : 0;
    if (!write_all_at(IMPORT_FD_SPOOL, (const char *)bytes + hole, size - hole, spool_size + hole))
        return store_cannot_write(error);
    spool_size += size;
    content->size += size;
    return true;
}

bool is_all_zeros(const void *bytes, size_t size)
{
    const char *first = bytes;
    return size == 0 || (*first == 0 && memcmp(first, first + 1, size - 1) == 0);
}
