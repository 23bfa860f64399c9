/* The operator's file, which stands above every policy of a host. */
#pragma once

#include "jail/spawn.h"

#define CEILING_PATH "/etc/cordon/ceiling.ini"

/* No file waives nothing. A file that has what this version cannot enforce is refused. */
bool ceiling_read(const char *path, struct waivers *waivers, struct error *error);
