#include "jailed/monitor/arm64/image.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "lib/base/descriptor.h"

struct image_header {
    uint32_t code[2];
    uint64_t text_offset;
    uint64_t size; /* in memory, which is more than the file's */
    uint64_t flags;
    uint64_t reserved[3];
    char magic[4];
    uint32_t pe_offset;
};

enum { BIG_ENDIAN_FLAG = 1, TEXT_OFFSET_LIMIT = 2 * 1024 * 1024 };

/* The header does not say where the file ends. What follows the image, such as a signature, is
 * left out. */
static bool read_up_to(int file, uint8_t *target, uint64_t size, struct error *error)
{
    for (uint64_t done = 0; done < size;) {
        ssize_t got = preadv(file, &(struct iovec){target + done, size - done}, 1, (off_t)done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return fail_errno(error, "cannot read the kernel");
        done += got < 0 ? 0 : (uint64_t)got;
    }
    return true;
}

bool load_image(const struct guest_memory *memory, int file, struct guest_address base,
                struct loaded_kernel *kernel, struct error *error)
{
    struct image_header header;
    if (!read_exact_at(file, &header, sizeof header, 0) ||
        memcmp(header.magic, "ARM\x64", sizeof header.magic) != 0)
        return fail(error, "the kernel is not an arm64 Image; give one, or a vmlinuz for arm64");
    if (header.flags & BIG_ENDIAN_FLAG)
        return fail(error, "the kernel is big-endian; give a little-endian one");
    if (header.size < sizeof header || header.text_offset >= TEXT_OFFSET_LIMIT ||
        header.text_offset % sizeof *header.code)
        return fail(error, "the kernel's header is malformed, or from before Linux 3.17");

    struct guest_address start = {base.value + header.text_offset};
    uint8_t *target = guest_memory_at(memory, start, header.size, GUEST_WRITE);
    if (!target)
        return fail(
            error, "the kernel does not fit in the guest's memory; raise `memory` under [machine]");
    *kernel = (struct loaded_kernel){.entry = start, .end = {start.value + header.size}};
    return read_up_to(file, target, header.size, error);
}
