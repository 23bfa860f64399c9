/* What a Linux guest cannot do without. */
#pragma once

#include "jailed/kernel/module.h"
#include "lib/protocol/kernel.h"

/* What no module can add. Sets `uses_acpi`. */
bool needs_check_core(struct cursor code, uint16_t machine, struct kernel_facts *facts,
                      struct error *error);
/* The drivers and file systems, of which those that are modules go into `order`. Sets what `facts`
 * says is lacking. `catalog` is NULL if the policy has no `modules`. */
bool needs_check_drivers(struct cursor code, const struct catalog *catalog,
                         struct load_order *order, struct kernel_facts *facts, struct error *error);
