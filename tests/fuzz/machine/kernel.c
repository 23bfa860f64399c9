#include <sys/mman.h>

#include "machine.h"
#include "monitor/arch.h"

enum { MEMORY_SIZE = 64 << 20, GUARD = 1 << 30 };

/* A write outside the guest's memory meets a page that cannot be touched. */
void kernel_try(struct cursor input)
{
    static const struct machine machine = {.memory = MEMORY_SIZE, .cpus = 2, .device_count = 1};
    static uint8_t *reserved;
    static struct guest_memory memory;
    if (!reserved) {
        reserved =
            mmap(NULL, MEMORY_SIZE + 2UL * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        arch_lay_out_memory(MEMORY_SIZE, &memory);
        memory.regions[0].host = reserved + GUARD;
        memory.regions[0].access = GUEST_READ | GUEST_WRITE;
        INVARIANT(mprotect(reserved + GUARD, MEMORY_SIZE, PROT_READ | PROT_WRITE) == 0);
    }
    AUTO_CLOSE int file = file_holding(input);
    struct error error = {""};
    PROPERTY(arch_load(&memory, &machine, &(struct boot_files){file, file, input.left}, &error) ||
                 *error.message,
             "a refusal says why");
}
