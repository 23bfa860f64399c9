#include "init/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/container.h"
#include "init/root.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/tree_pack.h"

bool pack_tree(const struct pack_request *request, struct error *error)
{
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
