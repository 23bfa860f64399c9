#include "emulate/rendezvous.h"

#include "base/path.h"
#include "base/places.h"

int rendezvous_open(char **path, struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    if (!state)
        return -1;
    *path = path_join(state, "emulated-host");
    return private_folder_open(*path, error);
}
