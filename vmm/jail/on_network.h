/* The jail of the one helper that helper_start_on_network starts. */
#pragma once

#include "jail/jail.h"

/* As jail_enter with no writable folder, except that TCP connections may still be made. */
bool jail_enter_on_network(struct waivers waivers, struct error *error);
bool landlock_restrict_on_network(struct error *error);
