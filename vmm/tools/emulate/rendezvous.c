#include "tools/emulate/rendezvous.h"

#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/base/places.h"

int rendezvous_open(const struct host_model *model, char **path, struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    if (!state)
        return -1;
    AUTO_FREE char *name = model == own_host_model()
                               ? heap_string("emulated-host")
                               : heap_format("emulated-host-%s", model->architecture);
    *path = path_join(state, name);
    return private_folder_open(*path, error);
}
