#pragma once

/* A new string: where an absolute path leads, or will once what is missing has been made. Unlike
 * path_resolve, it follows a symlink that dangles, as one to an output does before the run. NULL if
 * symlinks form a loop. */
char *path_destination(const char *path);
