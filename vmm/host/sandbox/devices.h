/* The one device list, made from a policy. */
#pragma once

#include <jansson.h>

#include "lib/formats/image.h"
#include "lib/policy/policy.h"
#include "lib/protocol/machine.h"

/* A device's place on the bus. The guest finds its disks by this order. A network device comes
 * last. */
enum device_slot {
    SLOT_CONSOLE,
    SLOT_RNG,
    SLOT_VSOCK,
    SLOT_BALLOON,
    SLOT_IMAGE,
    SLOT_SCRATCH,
    SLOT_INPUTS
};

/* A restored machine has the inputs of its snapshot, whatever its policy declares. */
struct machine machine_for_policy(const struct policy *policy, bool has_inputs);
/* Sets how the kernel is told of the machine. The devices stay as they are. */
void machine_suit_kernel(struct machine *machine, const struct kernel *kernel);
json_t *machine_devices_json(const struct machine *machine);
