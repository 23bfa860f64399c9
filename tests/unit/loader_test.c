#include <elf.h>
#include <string.h>

#include "jailed/monitor/loader.h"
#include "lib/base/descriptor.h"
#include "support.h"

enum { MEMORY_SIZE = 0x10000, LOWEST = 0x1000 };

static const struct kernel_file {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    char code[8];
} good = {
    {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64},
     .e_type = ET_EXEC,
     .e_machine = EM_X86_64,
     .e_entry = 0x2000,
     .e_phoff = sizeof(Elf64_Ehdr),
     .e_phentsize = sizeof(Elf64_Phdr),
     .e_phnum = 1},
    {.p_type = PT_LOAD,
     .p_offset = offsetof(struct kernel_file, code),
     .p_paddr = 0x2000,
     .p_filesz = 8,
     .p_memsz = 16},
    "kernel!",
};

static uint8_t ram[MEMORY_SIZE];
static struct error error;

static bool load(const struct kernel_file *content, struct loaded_kernel *kernel)
{
    struct guest_memory memory = {
        {{.size = MEMORY_SIZE, .host = ram, .access = GUEST_WRITE}}, 1, 4096};
    AUTO_CLOSE int file = memory_file(content, sizeof *content);
    return load_elf(&memory, file, EM_X86_64, GUEST_ADDRESS(LOWEST), kernel, &error);
}

Test(loader, puts_segments_at_their_physical_addresses)
{
    struct loaded_kernel kernel;
    cr_assert(load(&good, &kernel) && kernel.entry.value == 0x2000 && kernel.end.value == 0x2010);
    cr_assert_str_eq((char *)ram + 0x2000, "kernel!");
}

Test(loader, a_damaged_file_writes_nothing_below_or_beyond_its_room)
{
    static const uint8_t untouched[LOWEST];
    int refused = 0;
    for (int round = 0; round < 20000; round++) {
        struct kernel_file damaged = good;
        struct loaded_kernel kernel;
        for (int i = 0; i < 2; i++)
            ((uint8_t *)&damaged)[random_below(sizeof damaged)] =
                random_below(2) ? (uint8_t)random_below(256) : (uint8_t)-random_below(2);
        if (!load(&damaged, &kernel))
            refused++;
        else if (kernel.entry.value < LOWEST || kernel.end.value > MEMORY_SIZE ||
                 kernel.entry.value >= kernel.end.value)
            cr_assert_fail("round %d was accepted", round);
    }
    cr_assert(refused > 5000 && memcmp(ram, untouched, LOWEST) == 0);
}

Test(loader, refuses_a_segment_with_more_in_the_file_than_in_memory)
{
    struct kernel_file spilling = good;
    struct loaded_kernel kernel;
    spilling.segment.p_memsz = 1;
    cr_assert(!load(&spilling, &kernel));
    assert_contains(error.message, "malformed segment");
}
