/* Folders that are one user's alone, and the sockets by which that user's processes meet. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/* Makes it if it is missing. -1 on failure, or if another user could enter it. */
int private_folder_open(const char *path, struct error *error);
/* Takes flock's `operation` on the folder, until the new descriptor is closed. -1 with errno. */
int folder_lock(int folder, int operation);

/* Each gives a stream socket, or -1 with errno. Listening replaces a stale socket. */
int socket_listen_in(int folder, const char *name);
int socket_connect_in(int folder, const char *name);
/* On 127.0.0.1, and never blocks. A `*port` of 0 becomes a free one. */
int socket_listen_on_loopback(uint16_t *port);
