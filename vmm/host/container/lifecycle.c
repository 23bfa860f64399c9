/* The verbs that change a container that is there: start, kill, pause, resume and delete. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "host/container/client.h"
#include "host/container/config.h"
#include "host/container/hooks.h"
#include "host/container/reporting.h"
#include "host/container/verbs.h"
#include "lib/base/text.h"
#include "lib/policy/units.h"

/* A supervisor that has not ended by then, and is not bringing files back, is killed. */
#define PATIENCE (60 * SECOND)
#define FIRST_PAUSE (2 * MILLISECOND)
#define LONGEST_PAUSE (50 * MILLISECOND)

static bool is_pause(const struct container *container)
{
    return json_is_true(config_at(container->record, "is_pause"));
}

static void run_late_hooks(const struct container *container, const char *kind, enum status status)
{
    struct error error;
    if (!hooks_run(container, kind, status, &error))
        report("warning", &error);
}

bool container_start(const struct container *container, struct error *error)
{
    enum status status = container_status(container);
    if (status == IS_CREATED && !container_mark_started(container))
        status = IS_RUNNING;
    if (status != IS_CREATED)
        return fail(error, "cannot start a container that is %s", status_name(status));
    if (!is_pause(container) && !client_tell(container, "start", NULL, error))
        return false;
    run_late_hooks(container, "poststart", IS_RUNNING);
    return true;
}

bool verb_start(struct arguments *arguments, struct error *error)
{
    AUTO_CONTAINER struct container container = NO_CONTAINER;
    return container_open(&container, arguments->root, arguments->id, error) &&
           container_start(&container, error);
}

static bool parse_signal(const char *text, int *number, struct error *error)
{
    uint32_t value;
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    *number = parse_count(text, 0, NSIG - 1, &value) ? (int)value : -1;
    for (int known = 1; *number < 0 && known < NSIG; known++)
        if (sigabbrev_np(known) && strcasecmp(sigabbrev_np(known), name) == 0)
            *number = known;
    return *number >= 0 || fail(error, "unknown signal \"%s\"; give a name or a number", text);
}

static json_t *describe_signal(int number, bool to_all)
{
    return json_pack("{si sb}", "signal", number, "all", to_all);
}

bool verb_kill(struct arguments *arguments, struct error *error)
{
    AUTO_CONTAINER struct container container = NO_CONTAINER;
    int number;
    if (!parse_signal(arguments->rest[0] ?: "TERM", &number, error) ||
        !container_open(&container, arguments->root, arguments->id, error))
        return false;
    enum status status = container_status(&container);
    if (status == IS_CREATING || status == IS_STOPPED)
        return (arguments->all && status == IS_STOPPED) || fail(error, NOT_RUNNING);
    if (is_pause(&container) || number == 0)
        return container_signal(&container, ROLE_STAND_IN, number) || fail(error, NOT_RUNNING);
    /* With no answer, it is ending already. */
    return client_tell(&container, "kill", describe_signal(number, arguments->all), error) ||
           errno == ESRCH;
}

static bool set_paused(const struct arguments *arguments, bool pausing, struct error *error)
{
    AUTO_CONTAINER struct container container = NO_CONTAINER;
    if (!container_open(&container, arguments->root, arguments->id, error))
        return false;
    if (is_pause(&container))
        return true;
    enum status status = container_status(&container);
    /* An engine pauses a pod's containers one by one, and they have one machine. */
    if (json_is_true(config_at(container.record, "shares_machine")) &&
        status == (pausing ? IS_PAUSED : IS_RUNNING))
        return true;
    if (pausing ? status != IS_RUNNING && status != IS_CREATED : status != IS_PAUSED)
        return fail(error, "%s: it is %s", pausing ? NOT_RUNNING : "container not paused",
                    status_name(status));
    return client_tell(&container, pausing ? "pause" : "resume", NULL, error);
}

bool verb_pause(struct arguments *arguments, struct error *error)
{
    return set_paused(arguments, true, error);
}

bool verb_resume(struct arguments *arguments, struct error *error)
{
    return set_paused(arguments, false, error);
}

/* Whatever is forked meanwhile holds the folder's lock, and is met in a later round. */
static void end_processes(const struct container *container)
{
    AUTO_CONNECTION struct connection asked = NO_CONNECTION;
    int64_t deadline = deadline_after(PATIENCE);
    for (int64_t pause = FIRST_PAUSE; !container_seize(container);
         pause = MIN(pause * 3 / 2, LONGEST_PAUSE)) {
        container_signal(container, ROLE_CREATOR, SIGTERM);
        if (container_signal(container, ROLE_RETURNER, 0))
            deadline = deadline_after(PATIENCE);
        bool is_late = clock_now() >= deadline;
        if (is_late)
            container_signal(container, ROLE_CREATOR, SIGKILL);
        if (!container_signal(container, ROLE_SUPERVISOR, is_late ? SIGKILL : SIGCONT))
            container_signal(container, ROLE_STAND_IN, SIGKILL);
        else if (asked.fd < 0 &&
                 (is_pause(container) || container_signal(container, ROLE_STAND_IN, 0)))
            client_request(&asked, container, "kill", describe_signal(SIGKILL, true), NULL, 0,
                           &(struct error){0});
        usleep((useconds_t)(pause / 1000));
    }
}

/* The helpers of a supervisor that was killed take a moment to follow it. */
static void remove_cgroup(const char *path)
{
    int64_t deadline = deadline_after(PATIENCE / 6);
    while (rmdir(path) < 0 && errno == EBUSY && clock_now() < deadline)
        usleep((useconds_t)(FIRST_PAUSE / 1000));
}

bool container_destroy(const struct container *container, struct error *error)
{
    end_processes(container);
    if (!container_remains(container))
        return true;
    if (json_is_true(config_at(container->record, "owns_cgroup")))
        remove_cgroup(config_text(container->record, "cgroup"));
    if (!container_remove(container, error))
        return false;
    run_late_hooks(container, "poststop", IS_STOPPED);
    return true;
}

bool verb_delete(struct arguments *arguments, struct error *error)
{
    AUTO_CONTAINER struct container container = NO_CONTAINER;
    if (!container_open(&container, arguments->root, arguments->id, error))
        return arguments->force && errno == ENOENT;
    /* As in runc, one that was never started needs no force. */
    enum status status = container_status(&container);
    if (!arguments->force && status != IS_STOPPED && status != IS_CREATED)
        return fail(error, "cannot delete container %s that is not stopped: %s; give --force",
                    arguments->id, status_name(status));
    return container_destroy(&container, error);
}
