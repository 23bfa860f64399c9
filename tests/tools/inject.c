/* Usage: inject PID SYSTEM-CALL [ARGUMENT...]
 * Has a live process make one system call, as code that had taken it over would. Prints "returned"
 * or the signal that killed it. The process must be waiting in a system call. */
#include <elf.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "lib/base/error.h"

static bool transfer(enum __ptrace_request request, pid_t pid, struct user_regs_struct *registers)
{
    return ptrace(request, pid, NT_PRSTATUS, &(struct iovec){registers, sizeof *registers}) == 0;
}

static void aim(struct user_regs_struct *call, unsigned number, const unsigned long long values[3])
{
#ifdef __x86_64__
    enum { SYSCALL_INSTRUCTION_SIZE = 2 };
    call->rip -= SYSCALL_INSTRUCTION_SIZE;
    call->rax = number;
    call->orig_rax = -1ULL;
    call->rdi = values[0];
    call->rsi = values[1];
    call->rdx = values[2];
#else
    /* The kernel has stepped back to the instruction already. */
    call->regs[8] = number;
    memcpy(call->regs, values, 3 * sizeof *values);
#endif
}

int main(int argc, char **argv)
{
    INVARIANT(argc >= 3 && argc <= 6);
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    int status;
    struct user_regs_struct saved;
    INVARIANT(ptrace(PTRACE_SEIZE, pid, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, pid, 0, 0) == 0);
    INVARIANT(waitpid(pid, &status, __WALL) == pid && transfer(PTRACE_GETREGSET, pid, &saved));

    struct user_regs_struct call = saved;
    unsigned long long values[3] = {0};
    for (int i = 3; i < argc; i++)
        values[i - 3] = strtoull(argv[i], NULL, 0);
    aim(&call, (unsigned)seccomp_syscall_resolve_name(argv[2]), values);
    INVARIANT(transfer(PTRACE_SETREGSET, pid, &call));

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
    return !transfer(PTRACE_SETREGSET, pid, &saved) || ptrace(PTRACE_DETACH, pid, 0, 0);
}
