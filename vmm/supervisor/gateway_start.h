#pragma once

/* From now on, this process's gateways dial from another network namespace. The descriptor must
 * stay open; -1 stands for this process's own. */
void gateway_dial_from(int network_namespace);
