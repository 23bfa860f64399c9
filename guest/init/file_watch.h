#pragma once

#include <stdbool.h>

/* Prints a line for each change in a directory, until stdin ends: the kind of change, the path from
 * that directory, and the entry if it is still there. Once it is watching, and for each byte of
 * stdin, it prints the changes so far and then an empty line. Leaves the cause in errno. */
bool watch_directory(const char *path, bool is_recursive);
