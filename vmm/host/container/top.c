/* The verb ps. An engine takes the ids that it prints for the host's, and looks them up with the
 * host's `ps`. So for a few seconds each of the container's processes has a double on the host,
 * which does nothing but bear its command line. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/container/client.h"
#include "host/container/config.h"
#include "host/container/container.h"
#include "host/container/verbs.h"
#include "host/control/connection.h"
#include "lib/base/buffer.h"
#include "lib/base/descriptor.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/base/text.h"
#include "lib/formats/printing.h"
#include "lib/protocol/wire.h"

enum { DOUBLES_MAX = 256, LIST_SIZE_MAX = 1 << 20, TITLE_MAX = 512 };

static bool list_commands(const struct container *container, struct string_list *commands,
                          struct error *error)
{
    AUTO_CONNECTION struct connection connection = NO_CONNECTION;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int list = ends[0];
    bool is_asked = client_request(&connection, container, "processes", NULL,
                                   (int[]){null, ends[1], null}, STREAM_COUNT, error);
    close(ends[1]);
    if (!is_asked || !client_await(&connection, error))
        return false;
    read_to_end(list, LIST_SIZE_MAX, &text);
    for (char *rest = buffer_text(&text), *line;
         (line = strsep(&rest, "\n")) && commands->count < DOUBLES_MAX;) {
        AUTO_FREE char *shown = text_escape(line, strnlen(line, TITLE_MAX), ESCAPE_CONTROLS);
        if (*shown)
            string_list_add(commands, shown);
    }
    return true;
}

/* Returns once it has its title. */
static pid_t start_double(char *title)
{
    pid_t pid = 0;
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        posix_spawn_file_actions_adddup2(&actions, null, stream);
    posix_spawn(&pid, "/proc/self/exe", &actions, NULL, (char *[]){title, NULL},
                (char *[]){DOUBLE_VARIABLE "=1", NULL});
    posix_spawn_file_actions_destroy(&actions);
    return pid;
}

bool verb_ps(struct arguments *arguments, struct error *error)
{
    AUTO_CONTAINER struct container container = NO_CONTAINER;
    AUTO_STRINGS struct string_list commands = {0};
    bool json;
    if (!wants_json(arguments, &json, error) ||
        !container_open(&container, arguments->root, arguments->id, error))
        return false;
    bool is_asked = container_status(&container) == IS_RUNNING &&
                    !json_is_true(config_at(container.record, "is_pause"));
    if (is_asked && !list_commands(&container, &commands, error))
        return false;
    json_auto_t *pids = is_asked ? json_array() : container_processes(&container, ROLE_STAND_IN);
    for (size_t i = 0; i < commands.count; i++)
        json_array_append_new(pids, json_integer(start_double(commands.items[i])));
    if (json)
        return print_json(json_incref(pids), error);
    puts("PID      CMD");
    for (size_t i = 0; i < json_array_size(pids); i++)
        printf("%-7d  %s\n", (int)json_integer_value(json_array_get(pids, i)),
               i < commands.count ? commands.items[i] : "container");
    return true;
}
