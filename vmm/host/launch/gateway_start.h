#pragma once

#include "host/launch/links.h"
#include "host/sandbox/plan.h"

/* Starts the gateway of a plan, if its policy has a network. It takes the sockets to its peers. The
 * proxy's credentials, if it has any, are the last of the plan's secrets. */
bool gateway_start(struct sandbox_plan *plan, struct membership *membership,
                   const struct proxy *proxy, struct error *error);

/* From now on, this process's gateways dial from another network namespace. The descriptor must
 * stay open; -1 stands for this process's own. */
void gateway_dial_from(int network_namespace);
