/* What the gateway's packet half may call. */
#include "jail/filters/rules.h"

const struct filter packets_filters[] = {
    {0},
};
