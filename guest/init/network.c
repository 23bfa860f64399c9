#include "init/network.h"

#include <fcntl.h>
#include <string.h>

#include "init/system.h"
#include "init/trust_stores.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/network.h"

/* The fixed ones come first, since a script takes the first for the guest's. A restored guest keeps
 * its addresses, and with them the task's routes, unless they differ. */
static bool give_addresses(const struct setup_request *request, struct error *error)
{
    static struct fixed_address given[FIXED_ADDRESSES_MAX + 1];
    struct fixed_address wanted[FIXED_ADDRESSES_MAX + 1] = {0};
    memcpy(wanted, request->fixed, request->fixed_count * sizeof *wanted);
    wanted[request->fixed_count] = (struct fixed_address){request->address, NETWORK_MASK};
    bool differ = memcmp(given, wanted, sizeof given) != 0;
    for (size_t i = 1; differ && i < COUNT_OF(given) && given[i].address; i++)
        system_remove_address(i);
    memcpy(given, wanted, sizeof given);
    for (size_t i = 0; i <= request->fixed_count; i++)
        if (!system_add_address(i, wanted[i].address, wanted[i].mask, error))
            return false;
    return true;
}

bool network_set_up(const struct setup_request *request, struct error *error)
{
    static bool has_resolver; /* a restored guest keeps the one that it had */
    if (!request->address)
        return true;
    write_setting(AT_FDCWD, "/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "1");
    has_resolver = has_resolver || system_use_resolver(NETWORK_GATEWAY, error);
    return has_resolver && give_addresses(request, error) &&
           system_route_through(NETWORK_GATEWAY, error) &&
           (!*request->ca || trust_stores_install(request->ca, error));
}
