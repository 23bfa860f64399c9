#include "jailed/monitor/loader.h"

#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/descriptor.h"

enum { SEGMENTS_MAX = 32 };

void *boot_area(const struct guest_memory *memory, uint64_t address, size_t size)
{
    void *area = guest_memory_at(memory, GUEST_ADDRESS(address), size, GUEST_WRITE);
    INVARIANT(area);
    return area;
}

static bool load_segment(const struct guest_memory *memory, int file, const Elf64_Phdr *segment,
                         struct guest_address lowest, struct error *error)
{
    if (segment->p_filesz > segment->p_memsz || segment->p_paddr < lowest.value)
        return fail(error, "the kernel's file has a malformed segment");
    void *target =
        guest_memory_at(memory, GUEST_ADDRESS(segment->p_paddr), segment->p_memsz, GUEST_WRITE);
    if (!target)
        return fail(
            error, "the kernel does not fit in the guest's memory; raise `memory` under [machine]");
    return read_exact_at(file, target, segment->p_filesz, segment->p_offset) ||
           fail(error, "the kernel's file is cut short");
}

bool load_elf(const struct guest_memory *memory, int file, uint16_t elf_machine,
              struct guest_address lowest, struct loaded_kernel *kernel, struct error *error)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[SEGMENTS_MAX];
    if (!read_exact_at(file, &header, sizeof header, 0) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return fail(error, "the kernel is not an ELF file; give an uncompressed vmlinux");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != elf_machine)
        return fail(error, "the kernel is for another architecture");
    if (header.e_type != ET_EXEC)
        return fail(error,
                    "the kernel's file is a program or a library; give an uncompressed vmlinux");
    if (header.e_phentsize != sizeof *segments || header.e_phnum > SEGMENTS_MAX ||
        !read_exact_at(file, segments, header.e_phnum * sizeof *segments, header.e_phoff))
        return fail(error, "the kernel's file has a malformed table of segments");

    bool entry_loaded = false;
    *kernel = (struct loaded_kernel){.entry = {header.e_entry}};
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type != PT_LOAD || segment->p_memsz == 0)
            continue;
        if (!load_segment(memory, file, segment, lowest, error))
            return false;
        entry_loaded |= header.e_entry - segment->p_paddr < segment->p_filesz;
        kernel->end.value = MAX(kernel->end.value, segment->p_paddr + segment->p_memsz);
    }
    return entry_loaded || fail(error, "the kernel's entry point is not in its file");
}
