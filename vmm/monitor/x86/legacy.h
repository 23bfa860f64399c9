/* A kernel looks for a PC's oldest parts. These cut its search short. */
#pragma once

#include "monitor/kvm/vm.h"

/* KVM's interrupt controllers always include a PIC. A kernel that finds one sets it up and clears
 * every pin of the I/O APIC, which takes some 400 exits. */
bool legacy_hide_pic(const struct vm *vm, struct error *error);

/* A kernel maps and searches the BIOS area for an MP table, 16 bytes at a time, unless it finds a
 * pointer to one at address 0. This pointer leads nowhere, so it is only for Cordon's own kernel,
 * which takes the device tree and never follows it. */
void legacy_end_table_search(const struct guest_memory *memory);
