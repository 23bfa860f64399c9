#include "lib/jail/clone.h"

#include <errno.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The C library has no wrapper, and syscall() cannot return on a new stack. */
static long clone3_calling(const struct clone_args *arguments, int (*start)(void *), void *argument)
{
#if defined(__x86_64__)
    long result = SYS_clone3;
    __asm__ volatile("syscall; test %%rax, %%rax; jnz 1f; mov %%rdx, %%rdi; call *%%rbx; ud2; 1:"
                     : "+a"(result)
                     : "D"(arguments), "S"(sizeof *arguments), "b"(start), "d"(argument)
                     : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    register long result __asm__("x0") = (long)arguments;
    register size_t size __asm__("x1") = sizeof *arguments;
    register long number __asm__("x8") = SYS_clone3;
    __asm__ volatile("svc 0; cbnz x0, 1f; mov x0, %[argument]; blr %[start]; brk 0; 1:"
                     : "+&r"(result)
                     : "r"(size), "r"(number), [start] "r"(start), [argument] "r"(argument)
                     : "memory");
#endif
    return result;
}

pid_t clone_and_wait(int (*start)(void *), void *argument, int namespaces, int cgroup)
{
    _Alignas(16) static char stack[32768];
    int flags = namespaces | CLONE_VM | CLONE_VFORK;
    if (cgroup < 0)
        return clone(start, stack + sizeof stack, flags | SIGCHLD, argument);
    struct clone_args arguments = {.flags = (unsigned)flags | CLONE_INTO_CGROUP,
                                   .exit_signal = SIGCHLD,
                                   .stack = (uintptr_t)stack,
                                   .stack_size = sizeof stack,
                                   .cgroup = (unsigned)cgroup};
    long result = clone3_calling(&arguments, start, argument);
    if (result >= 0)
        return (pid_t)result;
    errno = (int)-result;
    return -1;
}

/* Only a kernel that knows the field finds fault with its value. */
bool clone_takes_cgroup(void)
{
    struct clone_args arguments = {.flags = CLONE_INTO_CGROUP, .cgroup = UINT64_MAX};
    return syscall(SYS_clone3, &arguments, sizeof arguments) < 0 && errno == EINVAL;
}
