#include "init/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/container.h"
#include "init/root.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/tree_pack.h"

static bool is_rule_of_gits(const char *path)
{
    return fnmatch("?(*/)@(.gitignore|.gitattributes|.git/*index*|.git/info/*)", path,
                   FNM_EXTMATCH) == 0;
}

static bool pack_against_image(const char *path, struct error *error)
{
    AUTO_CLOSE int original =
        open_resolved(root_image_layer(), path, O_PATH | O_DIRECTORY, 0, RESOLVE_IN_ROOT);
    AUTO_CLOSE int live = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct tree_name was = {original, "."}, is = {live, "."}, none = {-1, ""};
    struct tree_packer before = {
        .fd = STDOUT_FILENO, .error = error, .is_always_sent = is_rule_of_gits};
    struct tree_packer now = {.fd = STDOUT_FILENO,
                              .error = error,
                              .passes_over = root_is_placed_file,
                              .salvages = root_is_salvaged()};
    if (original < 0)
        return fail(error, "the image has no folder %s; give `changes` one that it has", path);
    return tree_pack(&before, (struct tree_place){was, is, none}, "") &&
           tree_write_end(STDOUT_FILENO) &&
           (live < 0 || tree_pack(&now, (struct tree_place){is, was, none}, "")) &&
           tree_write_end(STDOUT_FILENO);
}

/* The list of mounts escapes some characters, so a path that has any of those is not looked for. */
static bool may_have_mounts(const char *folder)
{
    AUTO_BUFFER struct buffer mounts = {0};
    AUTO_FREE char *start = heap_format(" %s/", folder);
    return strpbrk(folder, " \t\n\\#") ||
           !read_file(AT_FDCWD, "/proc/self/mounts", 1 << 20, &mounts) ||
           strstr(buffer_text(&mounts), start);
}

bool pack_tree(const struct pack_request *request, struct error *error)
{
    if (request->against_input == PACK_AGAINST_IMAGE)
        return pack_against_image(request->path, error);
    AUTO_CLOSE int layer = request->against_input == PACK_EVERYTHING
                               ? -1
                               : root_open_input_layer(request->against_input);
    AUTO_FREE char *original = heap_format(INPUT_ENTRY_PREFIX "%u", request->against_input);
    if (layer < 0 && !container_enter_last())
        return fail_errno(error, "cannot enter the container");
    AUTO_FREE char *resolved = realpath(request->path, NULL);
    struct tree_packer packer = {
        .fd = STDOUT_FILENO, .error = error, .salvages = root_is_salvaged()};
    struct tree_place place = {{AT_FDCWD, resolved},
                               {layer, original},
                               {layer < 0 ? -1 : root_image_layer(), resolved ? resolved + 1 : ""}};
    struct stat status;
    if (resolved && stat(resolved, &status) == 0) {
        if (layer >= 0 && S_ISDIR(status.st_mode)) {
            packer.passes_over = root_is_placed_file;
            /* The overlay copies up every folder above a change. */
            packer.trusts_folders = !packer.salvages && !may_have_mounts(resolved);
        }
        const char *name = S_ISDIR(status.st_mode) ? "" : path_name(request->path);
        if (!tree_pack(&packer, place, request->form == PACK_AS_ITEM ? TREE_ITEM : name))
            return false;
    } else if (request->form == PACK_AS_ITEM || (packer.salvages && layer >= 0) ||
               (errno != ENOENT && errno != ENOTDIR)) {
        return fail_errno(error, "cannot read %s", request->path);
    }
    return tree_write_end(STDOUT_FILENO) || fail_errno(error, "cannot end the copy");
}
