/* The device list as ACPI tables, for a kernel that reads no device tree. */
#pragma once

#include "jailed/monitor/x86/layout.h"
#include "lib/protocol/machine.h"

/* Fills zeroed memory that the guest has at ACPI_AT. The root pointer comes first. */
void acpi_build(uint8_t area[ACPI_ROOM], const struct machine *machine);
