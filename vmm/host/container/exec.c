/* The verb exec. */
#include <signal.h>
#include <string.h>

#include "host/container/client.h"
#include "host/container/config.h"
#include "host/container/stand_in.h"
#include "host/container/verbs.h"
#include "lib/base/tool.h"
#include "lib/formats/json.h"
#include "lib/protocol/terminal.h"

/* The array or object at `key`, which is made if it is missing. */
static json_t *member(json_t *object, const char *key, json_t *(*make)(void))
{
    if (!config_at(object, key))
        json_object_set_new(object, key, make());
    return json_object_get(object, key);
}

/* What is no number goes in as it is, for the check of the whole to name. */
static json_t *id_of(const char *text, size_t length)
{
    bool is_number = length > 0 && strspn(text, "0123456789") == length;
    return is_number ? json_real(strtod(text, NULL)) : json_bytes(text, length);
}

static void apply_user(const struct arguments *arguments, json_t *user)
{
    const char *colon = arguments->user ? strchr(arguments->user, ':') : NULL;
    if (arguments->user)
        json_object_set_new(user, "uid", id_of(arguments->user, strcspn(arguments->user, ":")));
    if (colon)
        json_object_set_new(user, "gid", id_of(colon + 1, strlen(colon + 1)));
    for (size_t i = 0; i < arguments->groups.count; i++)
        json_array_append_new(
            member(user, "additionalGids", json_array),
            id_of(arguments->groups.items[i], strlen(arguments->groups.items[i])));
}

/* The container's own process, with what the command line changes. */
static json_t *derive(const struct arguments *arguments, const struct container *container)
{
    static const char *const sets[] = {"bounding", "effective", "permitted"};
    json_t *process = json_deep_copy(config_at(container->record, "process"));
    json_object_set_new(process, "args", json_array());
    json_object_set_new(process, "terminal", json_boolean(arguments->tty));
    for (char **word = arguments->rest; *word; word++)
        json_array_append_new(config_at(process, "args"), json_text(*word));
    json_auto_t *variables = json_texts(&arguments->variables);
    json_auto_t *capabilities = json_texts(&arguments->capabilities);
    json_array_extend(member(process, "env", json_array), variables);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        json_array_extend(member(member(process, "capabilities", json_object), sets[i], json_array),
                          capabilities);
    if (arguments->cwd)
        json_object_set_new(process, "cwd", json_text(arguments->cwd));
    if (arguments->no_new_privileges)
        json_object_set_new(process, "noNewPrivileges", json_true());
    apply_user(arguments, member(process, "user", json_object));
    return process;
}

static bool check_status(const struct container *container, struct error *error)
{
    enum status status = container_status(container);
    if (json_is_true(config_at(container->record, "is_pause")))
        return fail(error, "%s only holds its pod's network, and has no VM; name another container",
                    container->id);
    return status == IS_CREATED || status == IS_RUNNING ||
           fail(error, "cannot exec in a %s container", status_name(status));
}

bool verb_exec(struct arguments *arguments, struct error *error)
{
    AUTO_CONTAINER struct container container = NO_CONTAINER;
    AUTO_STAND_IN struct stand_in stand_in = NO_STAND_IN;
    if (!container_open(&container, arguments->root, arguments->id, error) ||
        !check_status(&container, error))
        return false;
    json_auto_t *process =
        arguments->process ? config_load(arguments->process, error) : derive(arguments, &container);
    if (!process)
        return false;
    if (arguments->tty)
        json_object_set_new(process, "terminal", json_true());
    json_auto_t *request = json_pack("{sO}", "process", process);
    stand_in.role = ROLE_EXEC;
    stand_in.detached = arguments->detach;
    if (!config_check_process(request, error) ||
        !stand_in_open_terminal(&stand_in, process, arguments->console_socket, error))
        return false;
    if (stand_in.uses_own_terminal)
        json_object_set_new(process, "consoleSize",
                            json_pack("{si si}", "height", (int)terminal_size().rows, "width",
                                      (int)terminal_size().columns));
    if (!stand_in_request(&stand_in, &container, "process", json_incref(request), error) ||
        !client_await(&stand_in.connection, error) ||
        !stand_in_start(&stand_in, &container, error) ||
        !stand_in_write_pid(&stand_in, arguments->pid_file, error)) {
        child_end(&stand_in.pid);
        return false;
    }
    if (!stand_in.detached)
        arguments->status = stand_in_await(&stand_in);
    return true;
}
