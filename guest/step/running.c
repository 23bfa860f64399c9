#include "step/running.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init/command.h"
#include "init/java_stores.h"
#include "init/system.h"
#include "init/trust_stores.h"
#include "lib/base/certificates.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "step/layers.h"
#include "step/mounts.h"
#include "step/parts.h"

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Of this process's own variables, the step gets only the gateway's. */
static void gather_environment(const json_t *order, struct string_list *environment)
{
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(order, "env"), name, value)
    {
        AUTO_FREE char *assignment = heap_format("%s=%s", name, json_string_value(value));
        string_list_add(environment, assignment);
    }
    for (char **variable = environ; *variable; variable++) {
        const char *own = strchrnul(*variable, '=');
        if (strcmp(own, "=" GUEST_CA_FILE) == 0 || strcmp(own, "=" GUEST_CA_BUNDLE) == 0 ||
            begins(own, "=" PLACEHOLDER_PREFIX))
            string_list_add(environment, *variable);
    }
}

/* In the sandbox's root. A step gets a copy of the bundle, so that it goes on trusting the gateway
 * if it has its own made again; and Java's by a variable, so that no store of Java's keeps the CA.
 * Returns the copy, or -1. */
static int detach_bundle(struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    certificates_read(GUEST_CA_BUNDLE, &text);
    if (!java_store_make(error) || !system_write_file(GUEST_CA_BUNDLE, buffer_text(&text), error))
        return -1;
    int copy = open(GUEST_CA_BUNDLE, O_WRONLY | O_CLOEXEC);
    if (copy < 0)
        error_set_errno(error, "cannot open " GUEST_CA_BUNDLE);
    return copy;
}

/* In the stage's root, where an earlier step may have added CAs. */
static void lend_ca(const char *certificate, int copy)
{
    AUTO_BUFFER struct buffer text = {0};
    trust_stores_add(certificate);
    if (certificates_read_bundle(&text) && ftruncate(copy, 0) == 0)
        write_all(copy, buffer_bytes(&text), text.length);
}

static bool prepare(const json_t *order, const struct mounts *mounts, struct exec_request *command,
                    struct error *error)
{
    const json_t *words = json_object_get(order, "argv");
    const char *script = text_at(order, "script");
    if (*script)
        string_list_add(&command->arguments, SCRIPT_PATH);
    for (size_t i = 0; !*script && i < json_array_size(words); i++)
        string_list_add(&command->arguments, json_string_value(json_array_get(words, i)) ?: "");
    AUTO_CLOSE int nothing = -1;
    return mounts_attach(mounts, error) &&
           (!json_is_true(json_object_get(order, "offline")) || system_raise_loopback(error)) &&
           (!*script || system_write_file(SCRIPT_PATH, script, error)) &&
           (((!*script || chmod(SCRIPT_PATH, 0755) == 0) &&
             (nothing = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 &&
             dup2(nothing, STDIN_FILENO) >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) ||
            fail_errno(error, "cannot prepare the command"));
}

static int run(const json_t *order, const struct mounts *mounts, struct exec_request *command)
{
    bool is_offline = json_is_true(json_object_get(order, "offline"));
    pid_t child = (pid_t)syscall(
        SYS_clone, CLONE_NEWPID | CLONE_NEWNS | (is_offline ? CLONE_NEWNET : 0) | SIGCHLD, 0, 0, 0,
        0);
    if (child == 0) {
        struct job_result failure = {.end = JOB_FAILED};
        if (prepare(order, mounts, command, &failure.reason))
            command_execute(command, &failure);
        fprintf(stderr, "%s\n", failure.reason.message);
        _exit(job_result_status(&failure));
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child ? status_of_wait(status)
                                                            : STATUS_FAILED;
}

/* The gateway's CA is trusted while the step runs, and no longer. */
bool running_take(const json_t *order, int *status, struct error *error)
{
    __attribute__((cleanup(mounts_free))) struct mounts mounts = {0};
    __attribute__((cleanup(exec_request_free))) struct exec_request command = {
        .folder = text_at(order, "folder"), .user = text_at(order, "user"), .umask = 022};
    AUTO_BUFFER struct buffer certificate = {0};
    buffer_add_text(&certificate, "\n");
    bool has_ca = read_file(AT_FDCWD, GUEST_CA_FILE, SIZE_MAX, &certificate);
    gather_environment(order, &command.environment);
    AUTO_CLOSE int bundle = has_ca ? detach_bundle(error) : -1;
    if ((has_ca && bundle < 0) || !mounts_gather(&mounts, order, &command.environment, error) ||
        !layers_enter(true, error) || !mounts_make_places(&mounts, error))
        return false;
    if (has_ca)
        lend_ca(buffer_text(&certificate), bundle);
    int own = run(order, &mounts, &command);
    if (has_ca)
        trust_stores_remove(buffer_text(&certificate));
    mounts_remove_places(&mounts);
    *status = own ?: *status;
    *error->message = '\0';
    return own == 0;
}
