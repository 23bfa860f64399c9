#include "init/attempts.h"

#include <fcntl.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <arpa/nameser.h>

#include "init/own_name.h"
#include "lib/base/descriptor.h"

/* <linux/icmp.h> has these too, but clashes with the C library's headers. */
enum { RAW_ICMP_FILTER = 1 };
enum { NAME_SIZE = 254, REFUSALS_PER_TURN = 64 };

/* One lookup is several queries: for each kind of address, and again when they fail. */
#define SAME_LOOKUP_TIME (2 * SECOND)

static int refusals = -1;
static int counters[] = {-1, -1};
static uint64_t unroutable;

void attempts_prepare(void)
{
    refusals = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_ICMP);
    setsockopt(refusals, SOL_RAW, RAW_ICMP_FILTER, &(uint32_t){~(1U << ICMP_DEST_UNREACH)},
               sizeof(uint32_t));
    counters[0] = open("/proc/net/snmp", O_RDONLY | O_CLOEXEC);
    counters[1] = open("/proc/net/snmp6", O_RDONLY | O_CLOEXEC);
}

void attempts_give_up(void)
{
    descriptor_close(&refusals);
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        descriptor_close(&counters[i]);
}

void attempts_watch(struct turn *turn)
{
    turn_watch(turn, refusals, POLLIN);
}

static void tell(struct channel *channel, const char *name, uint32_t count)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_put_string(&body, name);
    buffer_put_u32(&body, count);
    if (channel_has_room(channel))
        channel_send_message(channel, 0, MESSAGE_ATTEMPT, &body);
}

static void skip_ip_header(struct cursor *packet, struct iphdr *header)
{
    cursor_copy(packet, header, sizeof *header);
    cursor_part(packet, header->ihl * sizeof(uint32_t) - sizeof *header);
}

static bool read_refused_name(struct cursor packet, char name[NAME_SIZE])
{
    struct iphdr ip = {0};
    struct udphdr udp = {0};
    skip_ip_header(&packet, &ip);
    cursor_part(&packet, sizeof(struct icmphdr));
    skip_ip_header(&packet, &ip);
    cursor_copy(&packet, &udp, sizeof udp);
    cursor_part(&packet, NS_HFIXEDSZ);
    size_t length = 0;
    for (uint8_t size = 0;; length += size + 1U) {
        cursor_copy(&packet, &size, sizeof size);
        if (packet.failed || length + size >= NAME_SIZE + (size == 0))
            return false;
        if (size == 0)
            break;
        cursor_copy(&packet, name + length, size);
        name[length + size] = '.';
    }
    name[length ? length - 1 : 0] = '\0';
    return *name && ip.protocol == IPPROTO_UDP && ntohs(udp.dest) == NS_DEFAULTPORT;
}

static void report_lookups(struct channel *channel)
{
    static char last[NAME_SIZE];
    static int64_t last_until;
    uint8_t packet[IP_MSS];
    char name[NAME_SIZE];
    for (int count = 0; count < REFUSALS_PER_TURN; count++) {
        ssize_t size = recv(refusals, packet, sizeof packet, 0);
        if (size < 0)
            return;
        if (!read_refused_name(cursor_over(packet, (size_t)size), name) || own_name_covers(name) ||
            (strcmp(name, last) == 0 && clock_now() < last_until))
            continue;
        memcpy(last, name, sizeof last);
        last_until = deadline_after(SAME_LOOKUP_TIME);
        tell(channel, name, 1);
    }
}

/* IPv4's counters are a line of names and a line of numbers. IPv6's each have a line. */
static uint64_t count_unroutable(void)
{
    char text[1024];
    uint64_t count = 0;
    ssize_t size = pread(counters[0], text, sizeof text - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    const char *name = strstr(text, " OutNoRoutes"), *number = strchr(text, '\n');
    for (const char *at = text; name && number && at <= name; at++)
        number = *at == ' ' ? strchr(number + 1, ' ') : number;
    count += name && number ? strtoull(number, NULL, 10) : 0;

    size = pread(counters[1], text, sizeof text - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    name = strstr(text, "Ip6OutNoRoutes");
    return count + (name ? strtoull(name + strlen("Ip6OutNoRoutes"), NULL, 10) : 0);
}

void attempts_report(struct channel *channel, const struct turn *turn, bool process_ended)
{
    if (refusals < 0)
        return;
    if (process_ended || turn_ready(turn, refusals, POLLIN))
        report_lookups(channel);
    uint64_t now = process_ended ? count_unroutable() : 0;
    if (now > unroutable) {
        tell(channel, "", (uint32_t)(now - unroutable) ?: 1);
        unroutable = now;
    }
}
