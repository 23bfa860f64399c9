/* What the dialling half knows of its host's network: read once, before it is confined. */
#pragma once

#include "jailed/dial/destination.h"

bool host_survey(bool is_elsewhere, struct error *error);
const struct address_list *host_own_addresses(void);
/* Adds what the hosts file has for a canonical name. */
void host_look_up(const char *name, struct address_list *addresses);
