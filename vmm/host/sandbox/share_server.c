#include "host/sandbox/share_server.h"

#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/base/passing.h"

#define ORDER_TIME_MAX (20 * SECOND)

struct served_share *shares_find(const struct shares *shares, const char *key)
{
    for (size_t i = 0; i < shares->count; i++)
        if (strcmp(shares->served[i].key, key) == 0)
            return &shares->served[i];
    return NULL;
}

bool shares_order(const struct shares *shares, unsigned kind, const char *key, int file)
{
    struct share_order order = {.kind = kind};
    snprintf(order.key, sizeof order.key, "%s", key);
    poll(&(struct pollfd){.fd = shares->server.control, .events = POLLOUT}, 1,
         ORDER_TIME_MAX / MILLISECOND);
    return passing_send(shares->server.control, &order, sizeof order, &file, file >= 0) ==
           sizeof order;
}

void shares_close(struct shares *shares)
{
    helper_end(&shares->server);
    descriptor_close(&shares->requests);
    free(shares->served);
    json_decref(shares->refusals);
    *shares = NO_SHARES;
}
