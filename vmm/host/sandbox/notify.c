#include "host/sandbox/notify.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "lib/base/tool.h"
#include "lib/formats/json.h"

/* How long to wait for word of a failure to start, as from a file system that hangs. */
enum { START_MILLISECONDS_MAX = 1000 };

bool notify_check(const char *program, struct error *error)
{
    struct stat status;
    if (stat(program, &status) < 0 || access(program, X_OK) < 0)
        error_set_errno(error, "cannot run %s", program);
    else if (!S_ISREG(status.st_mode))
        error_set(error, "%s is not a file", program);
    else
        return true;
    return fail_remedy(error, "`notify` takes the path of a program, from the policy's folder and "
                              "with no arguments");
}

static _Noreturn void become(const char *program, int event, int news)
{
    AUTO_FREE char *folder = path_parent(program);
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    setsid();
    signals_reset();
    if (arrange_descriptors((int[]){event, null, null, news}, 4)) {
        news = STDERR_FILENO + 1;
        if (fcntl(news, F_SETFD, FD_CLOEXEC) == 0 && chdir(folder) == 0)
            execv(program, (char *[]){(char *)program, NULL});
    }
    write_all(news, &errno, sizeof errno);
    _exit(1);
}

bool notify_start(const char *program, const json_t *event, struct error *error)
{
    AUTO_FREE char *line = json_line(event);
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, line);
    buffer_add_text(&text, "\n");
    AUTO_CLOSE int file = memory_file_of(&text);
    int ends[2];
    if (file < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot run %s", program);
    AUTO_CLOSE int news = ends[0];
    AUTO_CLOSE int teller = ends[1];

    /* As a grandchild, it is not ours to wait for. */
    pid_t child = fork();
    if (child == 0) {
        pid_t grandchild = fork();
        if (grandchild == 0)
            become(program, file, teller);
        if (grandchild < 0)
            write_all(teller, &errno, sizeof errno);
        _exit(0);
    }
    if (child < 0)
        return fail_errno(error, "cannot run %s", program);
    descriptor_close(&teller);
    waitpid(child, NULL, 0);
    int cause;
    if (poll(&(struct pollfd){.fd = news, .events = POLLIN}, 1, START_MILLISECONDS_MAX) <= 0 ||
        !read_exact(news, &cause, sizeof cause))
        return true;
    errno = cause;
    return fail_errno(error, "cannot run %s", program);
}
