/* Usage: probe-dial filter      prints each system call that gets past the dialling half's filter
 *        probe-dial landlock    prints what its Landlock alone lets it do, on loopback */
#include <fcntl.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

enum { COMMANDS_MAX = 40, LANDLOCK_WITH_TCP = 4 };

static void probe_filter(void)
{
    static const char *const commands[COMMANDS_MAX] = {
        [F_SETFD] = "F_SETFD", [F_GETFL] = "F_GETFL", [F_SETFL] = "F_SETFL"};
    for (int call = 0; call < CALLS_MAX; call++)
        if (gets_past(&dial_filter, call, 0, 0, 0))
            puts(seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call) ?: "unnamed");
    for (int family = 0; family < AF_MAX; family++)
        for (int type = SOCK_STREAM; type <= SOCK_PACKET; type++)
            if (gets_past(&dial_filter, SYS_socket, family, type | SOCK_CLOEXEC, 0))
                printf("socket:%d:%d\n", family, type);
    for (int command = 0; command < COMMANDS_MAX; command++)
        if (gets_past(&dial_filter, SYS_fcntl, 0, command, 0))
            printf("fcntl:%s\n", commands[command] ?: "other");
    if (gets_past(&dial_filter, SYS_mmap, 0, 0, PROT_READ | PROT_EXEC))
        puts("mmap:PROT_EXEC");
}

static void probe_landlock(const char *program)
{
    struct sockaddr_in any_port = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in listening;
    struct error error;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    INVARIANT(listener >= 0 && bind(listener, (void *)&any_port, sizeof any_port) == 0 &&
              listen(listener, 1) == 0 &&
              getsockname(listener, (void *)&listening, &(socklen_t){sizeof listening}) == 0);
    bool covers_tcp = landlock_version() >= LANDLOCK_WITH_TCP;
    INVARIANT(jail_enter((struct waivers){.namespaces = true},
                         (struct rights){.folder = -1, .derived = -1, .connects = true}, &error));
    if (open(program, O_RDONLY) >= 0)
        puts("read");
    int stream = socket(AF_INET, SOCK_STREAM, 0);
    INVARIANT(stream >= 0);
    if (covers_tcp && bind(stream, (void *)&any_port, sizeof any_port) == 0)
        puts("bind");
    if (connect(stream, (void *)&listening, sizeof listening) == 0)
        puts("connect");
}

int main(int argc, char **argv)
{
    INVARIANT(argc == 2);
    if (strcmp(argv[1], "filter") == 0)
        probe_filter();
    else
        probe_landlock(argv[0]);
    return 0;
}
