#include "lib/protocol/terminal.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

const int forwarded_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, 0};
const int suspending_signals[] = {SIGTSTP, SIGTTIN, SIGTTOU, 0};

static struct termios saved_modes;
static bool is_raw;

struct terminal_size terminal_size(void)
{
    static const int fds[] = {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        struct winsize size;
        if (ioctl(fds[i], TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
            return (struct terminal_size){size.ws_row, size.ws_col};
    }
    return (struct terminal_size){24, 80};
}

bool terminal_is_ours(void)
{
    /* Job control applies only to the controlling terminal; on any other this fails. */
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return isatty(STDIN_FILENO) && (foreground < 0 || foreground == getpgrp());
}

bool terminal_enter_raw(void)
{
    if (!is_raw && terminal_is_ours() && tcgetattr(STDIN_FILENO, &saved_modes) == 0) {
        struct termios raw = saved_modes;
        cfmakeraw(&raw);
        is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
    }
    return is_raw;
}

void terminal_restore(void)
{
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_modes);
    is_raw = false;
}
