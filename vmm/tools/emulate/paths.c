#include "tools/emulate/paths.h"

#include "lib/base/path.h"

static const char *const its_own[] = {"/dev", "/proc", "/sys", "/run", NULL};
static const char *const thrown_away[] = {"/etc", "/var", NULL};

/* The folder in the list that holds the path, as it is spelled or as it resolves; else NULL. */
static const char *folder_of(const char *path, const char *const *folders)
{
    AUTO_FREE char *resolved = path ? path_resolve(path) : NULL;
    for (; path && *folders; folders++)
        if (path_within(path, *folders) || (resolved && path_within(resolved, *folders)))
            return *folders;
    return NULL;
}

bool emulated_path_is_visible(const char *path, struct error *error)
{
    const char *folder = folder_of(path, its_own);
    return !folder || fail(error,
                           "%s does not carry over to the emulated host, which has a %s of its "
                           "own; use a plain file or folder elsewhere",
                           path, folder);
}

bool emulated_path_lasts(const char *path, struct error *error)
{
    const char *folder = folder_of(path, thrown_away);
    if (folder)
        return fail(error,
                    "what the emulated host writes under %s is thrown away, so %s would be lost; "
                    "use a path elsewhere",
                    folder, path);
    return emulated_path_is_visible(path, error);
}
