#include "init/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/protocol/pump.h"

static int dial(const struct sockaddr *address, socklen_t size)
{
    AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, address, size) < 0)
        return -1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return descriptor_take(&fd);
}

static int dial_loopback(uint16_t port)
{
    struct sockaddr_in four = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = dial((struct sockaddr *)&four, sizeof four);
    return fd >= 0 ? fd : dial((struct sockaddr *)&six, sizeof six);
}

bool relay_to_port(uint32_t port, struct error *error)
{
    AUTO_CLOSE int server = dial_loopback((uint16_t)port);
    if (server < 0)
        return fail_errno(error, "cannot reach port %u in the sandbox", port);
    signal(SIGPIPE, SIG_IGN);
    struct pump inward = pump_open(endpoint_own(STDIN_FILENO), endpoint_share(server, O_WRONLY));
    struct pump outward = pump_open(endpoint_share(server, O_RDONLY), endpoint_own(STDOUT_FILENO));
    while (!pump_done(&inward) || !pump_done(&outward)) {
        TURN(turn);
        pump_watch(&inward, &turn);
        pump_watch(&outward, &turn);
        turn_wait(&turn);
        if (pump_advance(&inward, &turn))
            shutdown(server, SHUT_WR);
        pump_advance(&outward, &turn);
    }
    return true;
}
