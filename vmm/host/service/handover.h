/* What goes from `cordon`, which has read the user's files, to cordon-supervisor, which hears the
 * guest. */
#pragma once

#include "host/service/carrier.h"
#include "host/service/duty.h"

void carry_duty(struct carrier *carrier, struct duty *duty);
