/* Usage: write-acpi CPUS DEVICES
 * Writes the memory that holds a machine's ACPI tables to stdout. */
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

#ifdef __x86_64__
#include "jailed/monitor/x86/acpi.h"
#endif

int main(int count, char **arguments)
{
#ifdef __x86_64__
    static uint8_t area[ACPI_ROOM];
    if (count != 3)
        return 2;
    acpi_build(area, &(struct machine){.cpus = (uint32_t)strtoul(arguments[1], NULL, 10),
                                       .device_count = (uint32_t)strtoul(arguments[2], NULL, 10)});
    return !write_all(STDOUT_FILENO, area, sizeof area);
#else
    return 2;
#endif
}
