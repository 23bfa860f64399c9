/* Both ends of the egress workloads. A client sends an order; the blocks that it names go one way
 * or the other; and the server ends with one byte, if all was well. */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench/driver.h"
#include "lib/base/descriptor.h"

struct order {
    uint32_t up, down;
};

_Noreturn void serve_streams(void)
{
    for (;;) {
        AUTO_CLOSE int client = accept4(3, NULL, NULL, SOCK_CLOEXEC);
        struct order order;
        if (client < 0 && errno != ECONNABORTED)
            _exit(1);
        /* Else the last byte could wait for a delayed acknowledgement. */
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if (read_exact(client, &order, sizeof order) && blocks_receive(client, order.up) &&
            blocks_send(client, order.down))
            write_all(client, "+", 1);
    }
}

static bool exchange(struct request *request, struct order order, uint64_t times)
{
    struct sockaddr_in server = {.sin_family = AF_INET};
    char *port = request->text;
    errno = EINVAL;
    if (inet_pton(AF_INET, strsep(&port, " "), &server.sin_addr) != 1 || !port)
        return false;
    server.sin_port = htons((uint16_t)strtoul(port, NULL, 10));
    for (uint64_t i = 0; i < times; i++) {
        AUTO_CLOSE int stream = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        char verdict;
        if (connect(stream, (struct sockaddr *)&server, sizeof server) < 0 ||
            !transfer(stream, &order, sizeof order, POLLOUT) || !blocks_send(stream, order.up) ||
            !blocks_receive(stream, order.down) || !transfer(stream, &verdict, 1, POLLIN))
            return false;
    }
    snprintf(request->answer, sizeof request->answer, "%" PRIu64, request->amount);
    return true;
}

bool work_upload(struct request *request)
{
    return exchange(request, (struct order){.up = (uint32_t)request->amount}, 1);
}

bool work_download(struct request *request)
{
    return exchange(request, (struct order){.down = (uint32_t)request->amount}, 1);
}

bool work_connect(struct request *request)
{
    return exchange(request, (struct order){0}, request->amount);
}
