/* The stretches of a disk whose reading the supervisor must hear of first. It keeps the table in a
 * file that the monitor maps read-only, and lets a read go on by disarming its entries. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct watched_range {
    uint64_t start, end;
    _Atomic uint64_t armed;
};

/* The ranges rise, and do not overlap. */
struct watched_table {
    struct watched_range *ranges;
    size_t count;
};

/* The index of the first range that ends after `offset`; `count` if there is none. */
static inline size_t watched_first_after(struct watched_table table, uint64_t offset)
{
    size_t low = 0, high = table.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table.ranges[middle].end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

#define FOR_EACH_WATCHED(index, table, from, to) \
    for (size_t index = watched_first_after(table, from); \
         (index) < (table).count && (table).ranges[index].start < (to); (index)++)
