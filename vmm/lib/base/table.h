/* Columns of text, for a terminal. */
#pragma once

#include "lib/base/heap.h"

/* Prints `cells`, which are escaped already, on stdout, a row after a row. */
void table_print(const struct string_list *cells, size_t columns);
