/* cordon-step: takes one step of a build, in the guest. It also compares and applies a sandbox's
 * changes. build.h and changes.h in lib/protocol have its usage. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/context/selection.h"
#include "step/applying.h"
#include "step/comparing.h"
#include "step/copying.h"
#include "step/layers.h"
#include "step/parts.h"
#include "step/running.h"

static bool take(int *status, struct error *error)
{
    json_auto_t *order = part_read_json(error);
    const char *kind = text_at(order, "do");
    if (strcmp(kind, "run") == 0)
        return running_take(order, status, error);
    return order && layers_enter(true, error) &&
           (strcmp(kind, "copy") == 0 ? copying_take : copying_make_folders)(order, error);
}

static bool pack(struct error *error)
{
    json_auto_t *selection = part_read_json(error);
    AUTO_PACKER struct packer packer = {.kind = PACKER_OF_STAGE, .error = error};
    if (!selection || !layers_enter(false, error))
        return false;
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    return packer_open(&packer, STDOUT_FILENO) && selection_pack(&packer, root, selection) &&
           packer_finish(&packer);
}

static bool work(const char *verb, int *status, struct error *error)
{
    if (strcmp(verb, "restore") == 0)
        return layers_restore(error);
    if (strcmp(verb, "pack") == 0)
        return pack(error);
    return take(status, error) && layers_print_newest(STDOUT_FILENO, error);
}

int main(int count, char **arguments)
{
    struct error error = {"the request is malformed"};
    int status = STATUS_FAILED;
    if ((count >= 4 && strcmp(arguments[1], "compare") == 0) ||
        (count == 2 && strcmp(arguments[1], "apply") == 0)) {
        if (count == 2 ? applying_run(&error) : comparing_run(arguments + 2, &error))
            return 0;
    } else if (count == 4 && layers_open(strcmp(arguments[2], "image") == 0, &error) &&
               work(arguments[1], &status, &error)) {
        return 0;
    }
    if (*error.message)
        fprintf(stderr, "%s\n", error.message);
    return status;
}
