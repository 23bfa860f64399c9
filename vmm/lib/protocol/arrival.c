#include "lib/protocol/arrival.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/path.h"
#include "lib/protocol/tree.h"

char *arrival_name_of(const char *source)
{
    AUTO_FREE char *trimmed = heap_string(source);
    for (size_t length = strlen(trimmed); length > 0 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    const char *name = path_name(trimmed);
    return heap_string(strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ? "" : name);
}

bool arrival_open(const char *destination, const char *name, bool is_guarded,
                  struct staging *staging, struct landing *landing, struct error *error)
{
    struct stat status = {0};
    if (stat(destination, &status) == 0 && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return fail(error, "%s is not a file or a folder; name one that is", destination);
    AUTO_FREE char *resolved = path_resolve(destination);
    if (!resolved)
        return fail_errno(error, "cannot use %s", destination);
    bool goes_into = stat(resolved, &status) == 0 && S_ISDIR(status.st_mode);
    AUTO_FREE char *beside = goes_into ? heap_string(resolved) : path_parent(resolved);
    if (!staging_open(staging, open(beside, O_PATH | O_DIRECTORY | O_CLOEXEC), is_guarded)) {
        error_set_errno(error, "cannot write to %s", beside);
        return errno == ENOENT && fail_remedy(error, "make that folder first");
    }
    AUTO_FREE char *shown = goes_into && *name ? path_join(resolved, name) : NULL;
    landing->manner = LAND_COPY;
    snprintf(landing->from, sizeof landing->from, "%s/" TREE_ITEM, staging->name.text);
    snprintf(landing->to, sizeof landing->to, "%s",
             !goes_into ? path_name(resolved)
             : *name    ? name
                        : ".");
    snprintf(landing->shown, sizeof landing->shown, "%s", shown ?: resolved);
    return true;
}

bool arrival_check(const char *destination, const struct staging *staging, struct error *error)
{
    struct stat item, there;
    if (!*destination || *path_name(destination) || stat(destination, &there) == 0 ||
        fstatat(staging->folder, TREE_ITEM, &item, AT_SYMLINK_NOFOLLOW) < 0 ||
        S_ISDIR(item.st_mode))
        return true;
    AUTO_FREE char *resolved = path_resolve(destination);
    return fail(error, "there is no folder %s; make it first, or leave out the last slash",
                resolved ?: destination);
}
