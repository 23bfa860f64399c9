#include "jailed/packets/names.h"

#include <string.h>

#include "lib/base/heap.h"
#include "lib/protocol/network.h"

/* FNV-1a. Snapshots hold addresses that came from this, so it must not change. */
static uint16_t hash_of(const char *name)
{
    uint32_t hash = 2166136261;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * 16777619;
    return (uint16_t)(hash ^ hash >> 16);
}

/* Some programs take these for the addresses of a network and of its broadcasts. */
static bool looks_odd(uint16_t slot)
{
    return (uint8_t)slot == 0 || (uint8_t)slot == UINT8_MAX;
}

uint32_t names_address_for(struct names *names, const char *canonical)
{
    uint16_t slot = hash_of(canonical);
    while (looks_odd(slot) || (names->slots[slot] && strcmp(names->slots[slot], canonical) != 0))
        slot++;
    if (!names->slots[slot]) {
        if (names->count == NAMES_MAX)
            return 0;
        names->slots[slot] = heap_string(canonical);
        names->count++;
    }
    return (names->uses_spare_range ? NETWORK_MADE_UP_SPARE : NETWORK_MADE_UP) + slot;
}

bool names_own(const struct names *names, uint32_t address)
{
    return address - NETWORK_MADE_UP_SPARE < NAME_SLOTS ||
           (!names->uses_spare_range && address - NETWORK_MADE_UP < NAME_SLOTS);
}

const char *names_at(const struct names *names, uint32_t address)
{
    return names_own(names, address) ? names->slots[address % NAME_SLOTS] : NULL;
}

void names_free(struct names *names)
{
    for (size_t slot = 0; slot < NAME_SLOTS; slot++)
        free(names->slots[slot]);
}
