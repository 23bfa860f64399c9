/* Asks a container's supervisor for something (supervisor.h). */
#pragma once

#include "host/container/container.h"
#include "host/control/connection.h"

/* Engines know by these words that a container had ended by itself. */
#define NOT_RUNNING "container not running"

/* Takes ownership of `fields`, which may be NULL. The descriptors stay the caller's. */
bool client_request(struct connection *connection, const struct container *container,
                    const char *request, json_t *fields, const int *fds, size_t fd_count,
                    struct error *error);
/* Waits for the answer. On failure, errno is ESRCH if the supervisor gave none. */
bool client_await(struct connection *connection, struct error *error);
/* Both of those. */
bool client_tell(const struct container *container, const char *request, json_t *fields,
                 struct error *error);
