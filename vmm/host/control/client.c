#include "host/control/client.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "host/control/registry.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/base/places.h"

static void explain_unknown(const char *name, struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    AUTO_FREE char *keeper = state ? path_join(state, "emulated-host/socket") : NULL;
    error_set(error, "there is no sandbox named %s; `cordon ls` lists those that there are", name);
    if (keeper && !in_emulated_host() && access(keeper, F_OK) == 0)
        error_append(error, ", and `cordon --emulate ls` those in the emulated host");
}

json_t *control_explain_absence(const char *name, struct error *error)
{
    enum { LOOKS = 200, PAUSE_MICROSECONDS = 10000 };
    AUTO_CLOSE int registry = registry_check_name(name, error) ? registry_open(error) : -1;
    if (registry < 0)
        return NULL;
    json_t *entry = entry_read(registry, name);
    for (int look = 0; entry && !entry_is_over(entry) && look < LOOKS; look++) {
        json_decref(entry);
        usleep(PAUSE_MICROSECONDS);
        entry = entry_read(registry, name);
    }

    const json_t *result = json_object_get(entry, "result");
    if (!entry && errno != ENOENT)
        error_set_errno(error, "cannot read the entry of the sandbox %s", name);
    else if (!entry)
        explain_unknown(name, error);
    else if (!entry_is_over(entry))
        error_set(error, "the sandbox %s hung up, or does not answer; try again", name);
    else if (json_is_object(result))
        error_set(error, "the sandbox %s is gone: %s", name,
                  json_string_value(json_object_get(result, "reason")) ?: "it has ended");
    else
        error_set(error,
                  "the sandbox %s is gone: its supervisor was killed; `cordon prune` removes what "
                  "is left of it",
                  name);
    return entry;
}

static int connect_to(const char *name, struct error *error)
{
    AUTO_CLOSE int registry = registry_check_name(name, error) ? registry_open(error) : -1;
    if (registry < 0)
        return -1;
    AUTO_CLOSE int entry = openat(registry, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int fd = entry < 0 ? -1 : socket_connect_in(entry, ENTRY_SOCKET);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        error_set_errno(error, "cannot reach the sandbox %s", name);
    else if (fd < 0)
        json_decref(control_explain_absence(name, error));
    return fd;
}

bool control_send(struct connection *connection, const char *request, json_t *fields,
                  const int *fds, size_t fd_count, struct error *error)
{
    json_auto_t *message = json_pack("{si ss}", "version", CONTROL_VERSION, "request", request);
    json_object_update(message, fields);
    INVARIANT(fd_count <= CONTROL_FDS_MAX);
    for (size_t i = 0; i < fd_count; i++)
        if ((connection->unsent.fds[connection->unsent.count++] =
                 fcntl(fds[i], F_DUPFD_CLOEXEC, 0)) < 0)
            return fail_errno(error, "cannot pass on a descriptor");
    connection_send(connection, json_incref(message));
    return true;
}

bool control_request(struct connection *connection, const char *name, const char *request,
                     json_t *fields, const int *fds, size_t fd_count, struct error *error)
{
    json_auto_t *owned = fields;
    int fd = connect_to(name, error);
    if (fd < 0)
        return false;
    *connection = connection_open(fd);
    return control_send(connection, request, owned, fds, fd_count, error);
}

json_t *control_check(json_t *answer, const char *name, struct error *error)
{
    if (json_is_true(json_object_get(answer, "ok")))
        return answer;
    if (answer)
        error_set(error, "%s",
                  json_string_value(json_object_get(answer, "error"))
                      ?: "the sandbox's answer is malformed");
    else
        json_decref(control_explain_absence(name, error));
    json_decref(answer);
    return NULL;
}

json_t *control_ask(struct connection *connection, const char *name, const char *request,
                    json_t *fields, struct error *error)
{
    if (!control_request(connection, name, request, fields, NULL, 0, error))
        return NULL;
    return control_check(connection_await(connection), name, error);
}

bool control_tell(const char *name, const char *request, json_t *fields, struct error *error)
{
    AUTO_CONNECTION struct connection connection = NO_CONNECTION;
    json_auto_t *answer = control_ask(&connection, name, request, fields, error);
    return answer;
}

static bool is_member(int registry, const char *name, const char *group)
{
    json_auto_t *entry =
        strncmp(name, group, strlen(group)) == 0 ? entry_read(registry, name) : NULL;
    return strcmp(json_string_value(json_object_get(entry, "group")) ?: "/", group) == 0;
}

void control_expand_groups(struct string_list *names)
{
    struct error ignored;
    AUTO_CLOSE int registry = registry_open(&ignored);
    AUTO_STRINGS struct string_list all = {0};
    AUTO_STRINGS struct string_list given = *names;
    *names = (struct string_list){0};
    list_folder(registry, &all);
    for (size_t i = 0; i < given.count; i++) {
        size_t before = names->count;
        for (size_t j = string_list_has(&all, given.items[i]) ? all.count : 0; j < all.count; j++)
            if (is_member(registry, all.items[j], given.items[i]))
                string_list_add(names, all.items[j]);
        if (names->count == before)
            string_list_add(names, given.items[i]);
    }
}
