/* Paths and folders. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/heap.h"

/* `path` if it is absolute, else `folder`/`path`. */
char *path_join(const char *folder, const char *path);
/* "." for a bare name. */
char *path_parent(const char *path);
const char *path_name(const char *path);
/* An absolute path with no ".", ".." or repeated slash, by its text alone. */
char *path_clean(const char *path);
/* Absolute, with every symlink resolved in the part that exists. NULL with errno on failure. */
char *path_resolve(const char *path);
/* Whether `path` is `folder` or lies beneath it. Both are clean. */
bool path_within(const char *path, const char *folder);
/* The order of a walk that visits each folder's names by their bytes, a folder before its content.
 */
int path_compare(const char *left, const char *right);

/* mkdir -p. Leaves the cause in errno. */
bool make_folders(const char *path, mode_t mode);
/* The names in an open folder, sorted by their bytes. Leaves the cause in errno. */
bool list_folder(int folder, struct string_list *names);
/* The same, of the folder at `path`. */
bool list_path(int from, const char *path, struct string_list *names);
/* rm -r, through no symlink. Leaves the cause in errno. */
bool remove_tree(int folder, const char *name);
/* The same, of all that an open folder holds. */
bool empty_folder(int folder);
/* A symlink's target, or NULL with errno. */
char *read_link(int folder, const char *name);
/* A file with no name in `folder`, which is made if it is missing. -1 with errno on failure. */
int open_unnamed_file(const char *folder);
