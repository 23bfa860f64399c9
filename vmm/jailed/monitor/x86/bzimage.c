#include "jailed/monitor/x86/bzimage.h"

#include <elf.h>
#include <string.h>

#include "jailed/monitor/x86/layout.h"
#include "lib/base/descriptor.h"

enum { SECTOR = 512, PARAGRAPH = 16, ENTRY_AT = 0x200, OLDEST_PROTOCOL = 0x020c };

bool bzimage_read_header(int file, struct setup_header *header)
{
    char magic[SELFMAG];
    return read_exact_at(file, magic, sizeof magic, 0) && memcmp(magic, ELFMAG, SELFMAG) != 0 &&
           read_exact_at(file, header, sizeof *header, offsetof(struct boot_params, hdr)) &&
           memcmp(&header->header, "HdrS", sizeof header->header) == 0;
}

bool bzimage_load(const struct guest_memory *memory, int file, const struct setup_header *header,
                  struct loaded_kernel *kernel, struct error *error)
{
    uint64_t size = (uint64_t)header->syssize * PARAGRAPH, start = header->pref_address;
    if (header->version < OLDEST_PROTOCOL || !(header->xloadflags & XLF_KERNEL_64) ||
        size <= ENTRY_AT || size > header->init_size || start < KERNEL_LOWEST_AT ||
        start >= LOW_MEMORY_END)
        return fail(error, "the kernel's file has a malformed header");
    uint8_t *target = guest_memory_at(memory, GUEST_ADDRESS(start), header->init_size, GUEST_WRITE);
    if (!target)
        return fail(
            error, "the kernel does not fit in the guest's memory; raise `memory` under [machine]");
    /* The size is rounded up, so the file may end within the last paragraph. */
    uint64_t offset = (header->setup_sects + UINT64_C(1)) * SECTOR, sure = size - PARAGRAPH;
    if (!read_exact_at(file, target, sure, offset))
        return fail(error, "the kernel's file is cut short");
    read_exact_at(file, target + sure, PARAGRAPH, offset + sure);
    *kernel = (struct loaded_kernel){{start + ENTRY_AT}, {start + header->init_size}};
    return true;
}
