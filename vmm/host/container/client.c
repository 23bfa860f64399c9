#include "host/container/client.h"

#include <errno.h>
#include <string.h>

#include "host/container/config.h"
#include "host/control/client.h"
#include "host/control/registry.h"
#include "lib/base/meeting.h"

static bool has_gone(struct error *error)
{
    error_set(error, NOT_RUNNING);
    errno = ESRCH;
    return false;
}

bool client_request(struct connection *connection, const struct container *container,
                    const char *request, json_t *fields, const int *fds, size_t fd_count,
                    struct error *error)
{
    json_auto_t *owned = fields ?: json_object();
    if (strcmp(request, "pause") != 0 && strcmp(request, "resume") != 0)
        json_object_set_new(owned, "id", json_string(container->id));
    int fd = socket_connect_in(container->folder, ENTRY_SOCKET);
    if (fd < 0)
        return has_gone(error);
    *connection = connection_open(fd);
    return control_send(connection, request, owned, fds, fd_count, error);
}

bool client_await(struct connection *connection, struct error *error)
{
    json_auto_t *answer = connection_await(connection);
    if (!answer)
        return has_gone(error);
    if (json_is_true(config_at(answer, "ok")))
        return true;
    error_set(error, "%s", config_text(answer, "error"));
    errno = EINVAL;
    return false;
}

bool client_tell(const struct container *container, const char *request, json_t *fields,
                 struct error *error)
{
    AUTO_CONNECTION struct connection connection = NO_CONNECTION;
    return client_request(&connection, container, request, fields, NULL, 0, error) &&
           client_await(&connection, error);
}
