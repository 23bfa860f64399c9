/* Asks a filter whether it lets a system call through. */
#pragma once

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/jail/jail.h"

enum { CALLS_MAX = 600, I386_GETPID = 20, MARK = 0x5ca1ab1e };

/* Beneath the filter under test lies one that fails every marked call, so none is ever made. A
 * negative `call` stands for a 32-bit one, which only x86-64 can make. */
static inline bool gets_past(const struct sock_fprog *filter, long call, long first, long second,
                             long third)
{
    static struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MARK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct error error;
    pid_t child = fork();
    if (child == 0) {
        INVARIANT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
                  jail_seal(&(struct sock_fprog){COUNT_OF(code), code}, &error) &&
                  syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter, 0, 0, 0) == 0);
#ifdef __x86_64__
        if (call < 0)
            __asm__ volatile("int $0x80" : : "a"(I386_GETPID));
#endif
        bool held =
            call < 0 || (syscall(call, first, second, third, 0, 0, MARK) < 0 && errno == EDOM);
        syscall(SYS_exit_group, !held, 0, 0, 0, 0, 0);
    }
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}
