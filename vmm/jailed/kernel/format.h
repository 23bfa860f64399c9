/* What kind of file a kernel is, and what is inside it. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/protocol/kernel.h"

struct kernel_file {
    struct cursor bootable; /* what the monitor is to load: an ELF file, a bzImage or an Image */
    struct cursor code;     /* the kernel itself, decompressed */
    struct buffer unwrapped, derived;
};

#define AUTO_KERNEL_FILE __attribute__((cleanup(kernel_file_free)))

/* `machine` is the guest's, as ELF numbers it. Nothing unpacks to more than `limit` bytes. Sets
 * `release` and `is_unpacked` in `facts`. The result may point into `file`. */
bool kernel_file_read(struct kernel_file *kernel, struct cursor file, uint16_t machine,
                      size_t limit, struct kernel_facts *facts, struct error *error);
void kernel_file_free(struct kernel_file *kernel);

/* A cursor over these bytes of a file, which has failed if they are not all there. */
struct cursor file_part(struct cursor file, uint64_t offset, uint64_t size);
