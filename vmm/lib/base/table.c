#include "lib/base/table.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* A longer cell pushes the rest of its own row aside, and no other. */
enum { WIDTH_MAX = 64 };

void table_print(const struct string_list *cells, size_t columns)
{
    AUTO_FREE size_t *widths = heap_zeroed(columns * sizeof *widths);
    for (size_t i = 0; i < cells->count; i++)
        widths[i % columns] = MAX(widths[i % columns], strnlen(cells->items[i], WIDTH_MAX));
    for (size_t i = 0; i < cells->count; i++) {
        if (i % columns == columns - 1)
            puts(cells->items[i]);
        else
            printf("%-*s  ", (int)widths[i % columns], cells->items[i]);
    }
}
