/* What the gateway's dialling half may call. */
#include "jail/filters/rules.h"

const struct filter dial_filters[] = {
    {0},
};
