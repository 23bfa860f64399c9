/* The host's shares, which are all folders at the top of one virtio-fs. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/protocol/request.h"

/* Mounts the request's shares. A restored guest first loses those that it had. */
bool shares_mount(const struct setup_request *request, struct error *error);

/* A mount of one that is not attached anywhere yet. -1 with errno on failure. */
int share_open(const char *key, uid_t uid, gid_t gid);

/* Before a job begins: waits until the guest has forgotten what the host has changed by now. */
void shares_catch_up(void);
