#include "monitor/x86/legacy.h"

#include <string.h>

/* The probe writes a mask and reads it back. A PIC that is waiting for the second word of its
 * initialisation takes the write as that word, and so stays wholly masked. */
bool legacy_hide_pic(const struct vm *vm, struct error *error)
{
    struct kvm_irqchip pic = {.chip_id = KVM_IRQCHIP_PIC_MASTER,
                              .chip.pic = {.imr = 0xff, .init_state = 1}};
    return KVM_CALL(vm->fd, KVM_SET_IRQCHIP, &pic, error);
}

void legacy_end_table_search(const struct guest_memory *memory)
{
    enum { LENGTH = 8, REVISION = 9, CHECKSUM = 10 };
    uint8_t pointer[16] = {'_', 'M', 'P', '_', [LENGTH] = 1, [REVISION] = 4};
    uint8_t sum = 0;
    for (size_t i = 0; i < sizeof pointer; i++)
        sum += pointer[i];
    pointer[CHECKSUM] = (uint8_t)-sum;
    void *first_bytes = guest_memory_at(memory, GUEST_ADDRESS(0), sizeof pointer, GUEST_WRITE);
    INVARIANT(first_bytes);
    memcpy(first_bytes, pointer, sizeof pointer);
}
