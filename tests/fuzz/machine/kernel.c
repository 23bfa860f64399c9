#include <elf.h>
#include <sys/mman.h>

#include "jailed/kernel/format.h"
#include "jailed/kernel/needs.h"
#include "jailed/monitor/arch.h"
#include "jailed/monitor/arm64/image.h"
#include "lib/base/descriptor.h"
#include "machine.h"

enum { MEMORY_SIZE = 64 << 20, GUARD = 1 << 30, IMAGE_AT = 2 << 20, UNPACKED_MAX = 300000 };

/* All zeros. A write outside it meets a page that cannot be touched. */
static const struct guest_memory *guarded_memory(void)
{
    static struct guest_memory memory;
    if (memory.region_count == 0) {
        uint8_t *reserved =
            mmap(NULL, MEMORY_SIZE + 2UL * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        arch_lay_out_memory(MEMORY_SIZE, &memory);
        memory.regions[0].host = reserved + GUARD;
        memory.regions[0].access = GUEST_READ | GUEST_WRITE;
        INVARIANT(mprotect(reserved + GUARD, MEMORY_SIZE, PROT_READ | PROT_WRITE) == 0);
    }
    madvise(memory.regions[0].host, MEMORY_SIZE, MADV_DONTNEED);
    return &memory;
}

void kernel_load(struct cursor input)
{
    const struct guest_memory *memory = guarded_memory();
    uint8_t options = draw_u8(&input);
    struct machine machine = {.memory = MEMORY_SIZE, .cpus = 2, .device_count = 1};
    machine.uses_acpi = options & 1;
    AUTO_CLOSE int file = file_holding(input);
    struct error error = {""};
    PROPERTY(arch_load(memory, &machine, &(struct boot_files){file, file, input.left}, &error) ||
                 *error.message,
             "a refusal says why");

    struct guest_address base = {memory->regions[0].start.value + IMAGE_AT};
    struct loaded_kernel kernel;
    if (load_image(memory, file, base, &kernel, &error) ||
        load_elf(memory, file, EM_AARCH64, base, &kernel, &error))
        PROPERTY(base.value <= kernel.entry.value && kernel.entry.value < kernel.end.value &&
                     kernel.end.value <= memory->regions[0].start.value + MEMORY_SIZE,
                 "a kernel and its entry lie in memory, above what the monitor puts there");
}

void kernel_examine(struct cursor input)
{
    uint16_t machine = draw_u8(&input) & 1 ? EM_AARCH64 : EM_X86_64;
    AUTO_KERNEL_FILE struct kernel_file kernel = {0};
    struct kernel_facts facts;
    struct error error = {""};
    if (!kernel_file_read(&kernel, input, machine, UNPACKED_MAX, &facts, &error)) {
        PROPERTY(*error.message, "a refusal says why");
        return;
    }
    MILESTONE("a kernel is accepted");
    PROPERTY(kernel.bootable.left <= UNPACKED_MAX && kernel.code.left <= UNPACKED_MAX,
             "nothing unpacks to more than the limit");
    PROPERTY(memchr(facts.release, '\0', sizeof facts.release) && !strpbrk(facts.release, "/\n") &&
                 *facts.release != '.' &&
                 is_harmless(cursor_over(facts.release, strlen(facts.release))),
             "a release can be a folder's name");
    if (*facts.release && needs_check_core(kernel.code, machine, &facts, &error))
        needs_check_drivers(kernel.code, NULL, &(struct load_order){0}, &facts, &error);
}
