/* How a command finds the emulated host of its state folder: by a socket in a folder that only the
 * user can enter. The keeper listens there, and speaks the agent protocol on its agent's behalf. */
#pragma once

#include <sys/file.h>

#include "tools/emulate/model.h"

#define KEEPER_PROGRAM "cordon-emulator"
#define KEEPER_SOCKET "socket"
#define KEEPER_LOG "console.log"

/* The descriptors that the keeper starts with. Its stdout and stderr are the log, and its arguments
 * are ARCHITECTURE [--uplink]. */
enum { KEEPER_FD_LISTENER = 3, KEEPER_FD_FOLDER };

/* Makes and opens the folder, and sets `*path` to a new string. -1 on failure. Whoever starts or
 * ends a keeper locks the folder. */
int rendezvous_open(const struct host_model *model, char **path, struct error *error);
