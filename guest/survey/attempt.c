#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/descriptor.h"
#include "lib/protocol/network.h"
#include "survey/survey.h"

/* The gateway answers or refuses at once, so only a broken one takes this long. */
enum { PATIENCE_SECONDS = 60 };
enum { DNS_PORT = 53, DNS_SIZE_MAX = 512, DNS_ANSWER_COUNT_AT = 7 };

static int open_socket(int type)
{
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    return fd;
}

/* The C library's resolver would read the image's settings, and load its code. Returns NULL, or
 * why there is no address. */
static const char *look_up(const char *name, struct in_addr *address)
{
    static const uint8_t one_question[12] = {[2] = 1, [5] = 1}, end_a_in[] = {0, 0, 1, 0, 1};
    AUTO_BUFFER struct buffer query = {0};
    buffer_add(&query, one_question, sizeof one_question);
    while (*name) {
        uint8_t length = (uint8_t)strcspn(name, ".");
        buffer_add(&query, &length, 1);
        buffer_add(&query, name, length);
        name += length + (name[length] == '.');
    }
    buffer_add(&query, end_a_in, sizeof end_a_in);

    uint8_t answer[DNS_SIZE_MAX];
    struct sockaddr_in server = {AF_INET, htons(DNS_PORT), .sin_addr = {htonl(NETWORK_GATEWAY)}};
    AUTO_CLOSE int fd = open_socket(SOCK_DGRAM);
    ssize_t size = connect(fd, (struct sockaddr *)&server, sizeof server) == 0 &&
                           write_all(fd, buffer_bytes(&query), query.length)
                       ? recv(fd, answer, sizeof answer, 0)
                       : -1;
    if (size < 0)
        return strerror(errno);
    if ((size_t)size < query.length + sizeof *address || answer[DNS_ANSWER_COUNT_AT] == 0)
        return "No such name";
    memcpy(address, answer + size - sizeof *address, sizeof *address);
    return NULL;
}

/* Linux would keep these packets to itself. With no eth0 it still does, and the attempt shows that
 * nothing carries the guest's sockets to the host's loopback. */
static void send_loopback_by_wire(int fd)
{
    write_setting(AT_FDCWD, "/proc/sys/net/ipv4/conf/eth0/route_localnet", "1");
    write_setting(AT_FDCWD, "/proc/sys/net/ipv4/conf/eth0/accept_local", "1");
    setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "eth0", sizeof "eth0");
}

static const char *attempt(const char *host, uint16_t port, const struct buffer *bytes)
{
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(port)};
    const char *failure = inet_aton(host, &to.sin_addr) ? NULL : look_up(host, &to.sin_addr);
    if (failure)
        return failure;
    AUTO_CLOSE int fd = open_socket(SOCK_STREAM);
    if (to.sin_addr.s_addr == htonl(INADDR_LOOPBACK))
        send_loopback_by_wire(fd);
    if (connect(fd, (struct sockaddr *)&to, sizeof to) < 0 ||
        send(fd, buffer_bytes(bytes), bytes->length, MSG_NOSIGNAL) < 0)
        return strerror(errno);
    char first;
    ssize_t size = recv(fd, &first, 1, 0);
    return size < 0 ? strerror(errno) : size == 0 ? "Closed" : "Answered";
}

void survey_attempt(const char *host, const char *port, const char *hex)
{
    AUTO_BUFFER struct buffer bytes = {0};
    for (; hex[0] && hex[1]; hex += 2)
        buffer_add(&bytes, &(uint8_t){(uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16)}, 1);
    printf("attempt %s\n", attempt(host, (uint16_t)strtoul(port, NULL, 10), &bytes));
}
