/* The one form of a request's path that is checked against `prefix`, and sent upstream. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Takes a path without its query. Returns a new string with unreserved characters decoded, other
 * escapes in upper case, and no dot segment; or NULL if the path is malformed or climbs above the
 * root. */
char *http_path_normalise(const char *path, size_t size);
/* For a normal path. It is false too where a server might read the path as lying elsewhere: past an
 * escaped slash or backslash, a doubly escaped dot, a dot segment with a parameter, and the like.
 */
bool http_path_has_prefix(const char *normal, const char *prefix);

/* How the paths of git's two requests for a fetch end: a GET, and then a POST. */
#define GIT_REFS_PATH "/info/refs"
#define GIT_REFS_QUERY "?service=git-upload-pack"
#define GIT_FETCH_PATH "/git-upload-pack"
bool http_path_is_of_git(const char *normal, const char *ending);
