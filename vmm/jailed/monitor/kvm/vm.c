#include "jailed/monitor/kvm/vm.h"

bool vm_route_interrupt(const struct vm *vm, uint32_t interrupt, int event, struct error *error)
{
    struct kvm_irqfd route = {.fd = (uint32_t)event, .gsi = interrupt};
    return KVM_CALL(vm->fd, KVM_IRQFD, &route, error);
}

bool vm_route_writes(const struct vm *vm, struct guest_address address, int event,
                     struct error *error)
{
    struct kvm_ioeventfd route = {.addr = address.value, .len = sizeof(uint32_t), .fd = event};
    return KVM_CALL(vm->fd, KVM_IOEVENTFD, &route, error);
}
