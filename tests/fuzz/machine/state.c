#include <stdarg.h>

#include "jailed/monitor/arch.h"
#include "machine.h"

/* KVM has zeros for everything, and takes anything. */
STAND_IN(int, ioctl, int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(request) != KVMIO)
        return real_ioctl(fd, request, argument);
#ifdef __x86_64__
    if (request == KVM_SET_MSRS) {
        enum { FIRST_OF_VMX = 0x480, LAST_OF_VMX = 0x492 };
        const struct kvm_msrs *list = argument;
        for (uint32_t i = 0; i < list->nmsrs; i++)
            PROPERTY(list->entries[i].index < FIRST_OF_VMX || list->entries[i].index > LAST_OF_VMX,
                     "a saved machine cannot offer itself nested virtualisation");
        return (int)list->nmsrs;
    }
#endif
    return 0;
}

void state_try(struct cursor input)
{
    static const struct vm vm = {.vcpu_count = 1};
    static struct buffer saved;
    struct error error;
    INVARIANT(saved.length > 0 || arch_save(&vm, &saved, &error));
    size_t size = saved.length - draw_u16(&input) % saved.length;
    AUTO_FREE uint8_t *state = memcpy(heap_resize(NULL, size), buffer_bytes(&saved), size);
    bool is_whole = size == saved.length && input.left == 0;
    while (input.left > 0 && !input.failed) {
        size_t at = draw_u16(&input) % size / sizeof(uint32_t) * sizeof(uint32_t);
        cursor_copy(&input, state + at, MIN(sizeof(uint32_t), size - at));
    }
    struct cursor cursor = cursor_over(state, size);
    PROPERTY(arch_restore(&vm, &cursor, &error) || !is_whole, "what is saved is restored");
}
