#include "jailed/share/protection.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "jailed/share/nodes.h"
#include "jailed/share/place.h"
#include "jailed/share/shares.h"
#include "jailed/share/supervisor.h"
#include "lib/base/heap.h"
#include "lib/formats/patterns.h"
#include "lib/protocol/share.h"

/* docs/shares.md lists these. */
static const char *const run_anywhere[] = {
    ".envrc",        ".hg",         ".gitconfig",   ".ssh",    ".profile",  ".bashrc",
    ".bash_profile", ".bash_login", ".bash_logout", ".zshenv", ".zprofile", ".zshrc",
    ".zlogin",       NULL};
/* These count where a project is opened, and packages often ship them. */
static const char *const run_in_projects[] = {".husky",
                                              ".githooks",
                                              ".pre-commit-config.yaml",
                                              "lefthook.yml",
                                              ".lefthook.yml",
                                              ".vscode",
                                              ".idea",
                                              ".zed",
                                              ".cursor",
                                              ".devcontainer",
                                              ".devcontainer.json",
                                              ".claude",
                                              ".codex",
                                              ".gemini",
                                              ".mcp.json",
                                              ".dir-locals.el",
                                              ".exrc",
                                              ".nvim.lua",
                                              ".vimrc",
                                              "mise.toml",
                                              ".mise.toml",
                                              NULL};
static const char *const packages[] = {"node_modules", "site-packages", NULL};
static const char *const run_by_git[] = {"config", "hooks", "commondir", "config.worktree", NULL};

/* The host's file system may ignore case. */
static bool is_named(const char *part, const char *name)
{
    size_t length = strlen(name);
    return strncasecmp(part, name, length) == 0 && (part[length] == '/' || !part[length]);
}

static bool is_among(const char *part, const char *const *names)
{
    while (*names && !is_named(part, *names))
        names++;
    return *names;
}

static bool is_named_by_policy(const struct share *share, const char *path)
{
    return *path && patterns_allow(&share->settings.unprotect, path + 1);
}

/* Whatever is not a folder, in place of a folder above such a file, could lead to another. */
static bool is_trusted(const struct string_list *paths, const char *path, bool is_folder)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *trusted = paths->items[i];
        if (is_named(path, trusted) || (!is_folder && is_named(trusted, path)))
            return true;
    }
    return false;
}

bool path_is_protected(const struct share *share, const char *path, bool is_folder)
{
    const struct share_settings *settings = &share->settings;
    if (*path && patterns_cover(&settings->protect, path + 1, is_folder))
        return true;
    bool found = is_trusted(&settings->trusted, path, is_folder) ||
                 is_trusted(&settings->hidden, path, is_folder);
    bool in_package = false, in_git = false;
    for (const char *part = path; settings->is_guarded && !found && (part = strchr(part, '/'));) {
        part++;
        found = is_among(part, run_anywhere) || (!in_package && is_among(part, run_in_projects)) ||
                (in_git && is_among(part, run_by_git)) ||
                fnmatch("*.code-workspace", part, FNM_CASEFOLD) == 0;
        in_package |= is_among(part, packages);
        in_git = is_named(part, ".git");
        /* A file or a link by that name says where the repository is. */
        found |= in_git && !is_folder && !strchr(part, '/');
    }
    return found && !is_named_by_policy(share, path);
}

/* What cannot be told counts as there. `added` is about to be. */
static bool has(const struct share *share, const char *path, const char *end, const char *name,
                const char *added)
{
    AUTO_FREE char *whole =
        heap_format("%s%.*s/%s", share->settings.key, (int)(end - path), path, name);
    struct stat status;
    return (added && is_named(added, name)) ||
           fstatat(shares_folder, whole, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
           (errno != ENOENT && errno != ENOTDIR);
}

static bool is_repository(const struct share *share, const char *path, const char *end,
                          const char *added)
{
    return has(share, path, end, "HEAD", added) &&
           (has(share, path, end, "refs", added) || has(share, path, end, "commondir", added));
}

bool path_is_gits(const struct share *share, const char *path)
{
    for (const char *slash = path; share->settings.is_guarded && (slash = strchr(slash, '/'));
         slash++)
        if (is_among(slash + 1, run_by_git) && is_repository(share, path, slash, slash + 1))
            return !is_named_by_policy(share, path);
    return false;
}

static bool would_make_repository(const struct place *place)
{
    const char *slash = strrchr(place->path, '/');
    if (!place->share->settings.is_guarded || place->exists ||
        !is_among(place->name, (const char *[]){"HEAD", "refs", NULL}) ||
        !is_repository(place->share, place->path, slash, place->name))
        return false;
    for (const char *const *name = run_by_git; *name; name++) {
        AUTO_FREE char *path =
            heap_format("%.*s/%s", (int)(slash - place->path), place->path, *name);
        if (has(place->share, place->path, slash, *name, NULL) &&
            !is_named_by_policy(place->share, path))
            return true;
    }
    return false;
}

static int check(const struct place *place, bool is_folder)
{
    const struct share *share = place->share;
    if (!share->settings.is_writable)
        return EROFS;
    bool is_pinned = place->node && place->node->pinned == stamp_of(&place->status);
    return is_pinned || path_is_protected(share, place->path, is_folder) ||
                   path_is_gits(share, place->path)
               ? refuse(share, place->path, REFUSED_PROTECTED)
               : 0;
}

int may_change(const struct place *place)
{
    /* A file that has lost its name may be anywhere by now. */
    if (!*place->name)
        return place->share->settings.is_writable &&
                       (place->status.st_nlink == 0 || handle_of(place->node)->is_writable)
                   ? 0
                   : ESTALE;
    return check(place, S_ISDIR(place->status.st_mode));
}

int may_put(const struct place *place, mode_t mode)
{
    if (path_is_hidden(place->share, place->path, S_ISDIR(mode)))
        return EPERM;
    return (place->exists ? may_change(place) : 0) ?: check(place, S_ISDIR(mode)) ?:
           would_make_repository(place) ? refuse(place->share, place->path, REFUSED_PROTECTED) : 0;
}

int may_have_mode(const struct place *place, mode_t mode)
{
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return refuse(place->share, place->path, REFUSED_DEVICE);
    if (!S_ISDIR(mode) && mode & (S_ISUID | S_ISGID) && !place->share->settings.keeps_setuid)
        return refuse(place->share, place->path, REFUSED_SETUID);
    return 0;
}

const struct share *turn_begin(const struct share *share)
{
    if (share && share->lock >= 0)
        flock(share->lock, LOCK_EX);
    return share;
}

void turn_end(const struct share **share)
{
    if (*share && (*share)->lock >= 0)
        flock((*share)->lock, LOCK_UN);
}
