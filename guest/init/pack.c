#include "init/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/root.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/tree_pack.h"

static bool put_empty(const char *path, mode_t mode)
{
    struct tree_entry entry = {.mode = mode};
    errno = ENAMETOOLONG;
    return snprintf(entry.path, sizeof entry.path, "%s", path) < PATH_MAX &&
           tree_write_entry(STDOUT_FILENO, &entry);
}

/* The live folder is -1 where it is gone. */
static bool list_removed(struct tree_name original, struct tree_name live, const char *path)
{
    struct stat was, is;
    if (fstatat(original.folder, original.text, &was, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    bool found =
        live.folder != -1 && fstatat(live.folder, live.text, &is, AT_SYMLINK_NOFOLLOW) == 0;
    if (!found && live.folder != -1 && errno != ENOENT)
        return false;
    bool remains = found && S_ISDIR(is.st_mode) == S_ISDIR(was.st_mode);
    if (!S_ISDIR(was.st_mode))
        return remains || put_empty(path, S_IFREG);

    enum { FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    AUTO_CLOSE int before = openat(original.folder, original.text, FLAGS);
    AUTO_CLOSE int now = remains ? openat(live.folder, live.text, FLAGS) : -1;
    AUTO_STRINGS struct string_list names = {0};
    if ((remains && now < 0) || !list_folder(before, &names) || !put_empty(path, S_IFDIR))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *inner = path_join(path, name);
        if (!list_removed((struct tree_name){before, name}, (struct tree_name){now, name}, inner))
            return false;
    }
    return true;
}

static bool pack_changes(const char *path, struct tree_name original, struct error *error)
{
    struct tree_packer packer = {
        .fd = STDOUT_FILENO, .error = error, .salvages = root_is_salvaged()};
    struct tree_name live = {AT_FDCWD, path};
    struct stat was, is;
    /* Moving a lone file into place gave it a new change time. */
    if (fstatat(original.folder, original.text, &was, 0) == 0 && S_ISREG(was.st_mode) &&
        stat(path, &is) == 0 && is.st_size == was.st_size &&
        memcmp(&is.st_mtim, &was.st_mtim, sizeof is.st_mtim) == 0)
        return tree_write_end(STDOUT_FILENO) || fail_errno(error, "cannot end the copy");
    /* What is as its image has it is left out, so the input stands in for that. */
    return tree_pack(&packer, (struct tree_place){live, {-1, ""}, original}, TREE_CHANGED) &&
           /* On a salvaged disk, a file that was being renamed may be in neither place. */
           (((packer.salvages || list_removed(original, live, TREE_REMOVED)) &&
             tree_write_end(STDOUT_FILENO)) ||
            fail_errno(error, "cannot list what was removed"));
}

bool pack_tree(const struct pack_request *request, struct error *error)
{
    AUTO_CLOSE int layer = request->against_input == PACK_EVERYTHING
                               ? -1
                               : root_open_input_layer(request->against_input);
    AUTO_FREE char *original = heap_format(INPUT_ENTRY_PREFIX "%u", request->against_input);
    if (request->form == PACK_AS_CHANGES)
        return pack_changes(request->path, (struct tree_name){layer, original}, error);
    AUTO_FREE char *resolved = realpath(request->path, NULL);
    struct tree_packer packer = {
        .fd = STDOUT_FILENO, .error = error, .salvages = root_is_salvaged()};
    struct tree_place place = {{AT_FDCWD, resolved},
                               {layer, original},
                               {layer < 0 ? -1 : root_image_layer(), resolved ? resolved + 1 : ""}};
    struct stat status;
    if (resolved && stat(resolved, &status) == 0) {
        if (layer >= 0 && S_ISDIR(status.st_mode))
            packer.passes_over = root_is_placed_file;
        const char *name = S_ISDIR(status.st_mode) ? "" : path_name(request->path);
        if (!tree_pack(&packer, place, request->form == PACK_AS_ITEM ? TREE_ITEM : name))
            return false;
    } else if (request->form == PACK_AS_ITEM || (packer.salvages && layer >= 0) ||
               (errno != ENOENT && errno != ENOTDIR)) {
        return fail_errno(error, "cannot read %s", request->path);
    }
    return tree_write_end(STDOUT_FILENO) || fail_errno(error, "cannot end the copy");
}
