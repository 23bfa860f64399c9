/* Usage: inject PID SYSTEM-CALL [ARGUMENT...]
 * Has a live process make one system call, as code that had taken it over would. Prints "returned"
 * or the signal that killed it. The process must be waiting in a system call. */
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/error.h"

int main(int argc, char **argv)
{
    enum { SYSCALL_INSTRUCTION_SIZE = 2 };
    INVARIANT(argc >= 3 && argc <= 6);
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    int status;
    struct user_regs_struct saved;
    INVARIANT(ptrace(PTRACE_SEIZE, pid, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, pid, 0, 0) == 0);
    INVARIANT(waitpid(pid, &status, __WALL) == pid && ptrace(PTRACE_GETREGS, pid, 0, &saved) == 0);

    struct user_regs_struct call = saved;
    unsigned long long *arguments[] = {&call.rdi, &call.rsi, &call.rdx};
    for (int i = 3; i < argc; i++)
        *arguments[i - 3] = strtoull(argv[i], NULL, 0);
    call.rip -= SYSCALL_INSTRUCTION_SIZE;
    call.rax = (unsigned long long)seccomp_syscall_resolve_name(argv[2]);
    call.orig_rax = -1ULL;
    INVARIANT(ptrace(PTRACE_SETREGS, pid, 0, &call) == 0);

    /* It stops on entering the call and on leaving it; a third stop shows that it lived on. */
    for (int stops = 0; stops < 3 && WIFSTOPPED(status); stops++) {
        ptrace(stops < 2 ? PTRACE_SYSCALL : PTRACE_SINGLESTEP, pid, 0, 0);
        INVARIANT(waitpid(pid, &status, __WALL) == pid);
    }
    if (WIFSIGNALED(status)) {
        printf("SIG%s\n", sigabbrev_np(WTERMSIG(status)));
        return 0;
    }
    puts("returned");
    return ptrace(PTRACE_SETREGS, pid, 0, &saved) || ptrace(PTRACE_DETACH, pid, 0, 0);
}
