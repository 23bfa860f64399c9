/* The benchmark's driver: one static program that does the work in every sandbox, is the first
 * process of the peers' VMs, and on the host is the server and the process that is jailed. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/driver.h"
#include "lib/jail/jail.h"

static bool work_nothing(struct request *request)
{
    snprintf(request->answer, sizeof request->answer, "%" PRIu64, request->amount);
    return true;
}

static const struct verb {
    const char *name;
    bool (*work)(struct request *);
} verbs[] = {
    {"ping", work_nothing},      {"compute", work_compute},   {"syscalls", work_system_calls},
    {"spawn", work_spawn},       {"files", work_small_files}, {"shell", work_shell},
    {"write", work_disk_write},  {"read", work_disk_read},    {"take", work_take_file},
    {"give", work_give_file},    {"check", work_check_file},  {"upload", work_upload},
    {"download", work_download}, {"connect", work_connect},
};

static bool perform(char *line, struct request *request)
{
    const char *name = strsep(&line, " ");
    request->amount = strtoull(strsep(&line, " ") ?: "", NULL, 10);
    request->text = line ?: "";
    errno = ENOSYS;
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (strcmp(verbs[i].name, name) == 0)
            return verbs[i].work(request);
    return false;
}

/* The host sends nothing more until it has an answer, so a read never passes a request's end. */
static bool read_request(char *line, size_t size)
{
    for (size_t length = 0; length < size;) {
        ssize_t got = read(STDIN_FILENO, line + length, size - length);
        if (got <= 0)
            return false;
        length += (size_t)got;
        if (line[length - 1] == '\n') {
            line[length - 1] = '\0';
            return true;
        }
    }
    return false;
}

static int serve(void)
{
    signal(SIGPIPE, SIG_IGN);
    for (char line[1024]; read_request(line, sizeof line) && strcmp(line, "quit") != 0;) {
        struct request request = {0};
        if (perform(line, &request))
            dprintf(STDOUT_FILENO, "= %s\n", request.answer);
        else
            dprintf(STDOUT_FILENO, "! %s\n", *request.answer ? request.answer : strerror(errno));
    }
    return 0;
}

static int report_ready(int fd)
{
    return writev(fd, &(struct iovec){"hello\n", 6}, 1) != 6;
}

/* Confines itself as the monitor does. */
static int enter_jail(void)
{
    struct waivers waivers;
    struct error error;
    char job;
    if (!helper_receive_job(&job, sizeof job, &waivers, &error))
        return 1;
    if (jail_enter(waivers, NO_RIGHTS, &error) && jail_seal(&monitor_filter, &error))
        return report_ready(HELPER_FD_CONTROL);
    dprintf(HELPER_FD_CONTROL, "%s", error.message);
    return 1;
}

static void run_echo(void)
{
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/echo", "echo", "hello", NULL);
        _exit(1);
    }
    waitpid(child, NULL, 0);
}

/* To `resume` is to serve until a snapshot breaks the channel, and then to echo. */
static _Noreturn void be_init(const char *task)
{
    struct error error;
    bool is_up = machine_start(&error), resumes = strcmp(task, "resume") == 0;
    if (is_up && strcmp(task, "echo") != 0)
        serve();
    if (!is_up || (resumes && !machine_open_channel(&error)))
        fprintf(stderr, "%s\n", error.message);
    else if (strcmp(task, "serve") != 0)
        run_echo();
    machine_end();
}

int main(int argc, char **argv)
{
    const char *role = argc > 1 ? argv[1] : "";
    /* The kernel passes the settings on its command line that it does not know to init. */
    const char *task = getenv("bench_task");
    if (task && getpid() == 1)
        be_init(task);
    if (argc == 1)
        return enter_jail();
    if (strcmp(role, "exit") == 0)
        return 7;
    if (strcmp(role, "ready") == 0)
        return report_ready(STDOUT_FILENO);
    if (strcmp(role, "serve") == 0)
        return serve();
    if (strcmp(role, "server") == 0)
        serve_streams();
    return 2;
}
