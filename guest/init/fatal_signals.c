#include "init/fatal_signals.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "lib/base/descriptor.h"

void fatal_signals_watch(pid_t pid)
{
    if (pid > 0)
        ptrace(PTRACE_SEIZE, pid, 0, 0);
}

static bool is_in_set(const char *status, const char *label, int number)
{
    const char *line = strstr(status, label);
    return line && strtoull(line + strlen(label), NULL, 16) >> (number - 1) & 1;
}

static bool would_end_first_process(int number)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGURG,  SIGWINCH,
                                   SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (number == harmless[i])
            return false;
    AUTO_BUFFER struct buffer status = {0};
    return read_file(AT_FDCWD, "/proc/1/status", SIZE_MAX, &status) &&
           !is_in_set(buffer_text(&status), "\nSigIgn:", number) &&
           !is_in_set(buffer_text(&status), "\nSigCgt:", number);
}

int fatal_signals_take_stop(pid_t pid, int wait_status)
{
    int number = WSTOPSIG(wait_status);
    if (wait_status >> 16 == PTRACE_EVENT_STOP)
        ptrace(number == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN, pid, 0, 0);
    else if (!would_end_first_process(number))
        ptrace(PTRACE_CONT, pid, 0, (long)number);
    else if (kill(pid, SIGKILL) == 0)
        return number;
    return 0;
}
