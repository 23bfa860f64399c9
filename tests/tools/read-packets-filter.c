/* Prints each system call that the packet half's filter allows, by running the filter's code. */
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "lib/jail/jail.h"

enum { CALLS_MAX = 600, X32_BIT = 0x40000000 };

static bool allows(uint32_t architecture, int call, uint64_t first, uint64_t second, uint64_t third)
{
    struct seccomp_data data = {.nr = call, .arch = architecture, .args = {first, second, third}};
    uint32_t value = 0;
    for (const struct sock_filter *step = packets_filter.filter;; step++) {
        if (step->code == (BPF_RET | BPF_K))
            return step->k != SECCOMP_RET_KILL_PROCESS;
        if (step->code == (BPF_LD | BPF_W | BPF_ABS))
            memcpy(&value, (char *)&data + step->k, sizeof value);
        else if (step->code == (BPF_ALU | BPF_AND | BPF_K))
            value &= step->k;
        else if (step->code == (BPF_JMP | BPF_JEQ | BPF_K))
            step += value == step->k ? step->jt : step->jf;
        else if (step->code == (BPF_JMP | BPF_JGE | BPF_K))
            step += value >= step->k ? step->jt : step->jf;
        else
            invariant_broken("the filter has only these instructions", __FILE__, __LINE__);
    }
}

int main(void)
{
    uint32_t native = seccomp_arch_native();
    for (int call = 0; call < CALLS_MAX; call++)
        if (allows(native, call, 0, 0, 0))
            puts(seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call) ?: "unnamed");
    for (uint64_t family = 0; family < AF_MAX; family++)
        for (uint64_t type = SOCK_STREAM; type <= SOCK_PACKET; type++)
            if (allows(native, SYS_socketpair, family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0))
                puts(family == AF_UNIX && type == SOCK_STREAM ? "socketpair:unix-stream"
                                                              : "socketpair:other");
    if (allows(native, SYS_mmap, 0, 0, PROT_READ | PROT_EXEC))
        puts("mmap:PROT_EXEC");
    if (allows(native, SYS_close | X32_BIT, 0, 0, 0))
        puts("x32");
    if (allows(AUDIT_ARCH_I386, SYS_close, 0, 0, 0))
        puts("i386");
}
