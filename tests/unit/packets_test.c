/* The packet half's parsers and tables. tests/gateway has the program as a whole. */
#include <net/ethernet.h>
#include <stdio.h>

#include "jailed/packets/dns.h"
#include "jailed/packets/filter.h"
#include "jailed/packets/flows.h"
#include "jailed/packets/names.h"
#include "lib/base/text.h"
#include "support.h"

#define GUEST NETWORK_FIRST_GUEST
#define PEER (GUEST + 1)
#define OUTSIDE UINT32_C(0xc0000207)
#define ONE_OF(...) ((uint32_t[]){__VA_ARGS__})[random_below(COUNT_OF(((uint32_t[]){__VA_ARGS__})))]

static const struct packets_job job = {.address = GUEST, .peer_count = 1, .peer_addresses = {PEER}};

/* With a byte or two changed or the end cut off, in memory of just that size. */
static uint8_t *damaged(const uint8_t *bytes, size_t *size)
{
    if (random_below(4) == 0)
        *size = 1 + random_below(*size);
    uint8_t *copy = memcpy(heap_zeroed(*size), bytes, *size);
    for (uint64_t count = random_below(3); count > 0; count--)
        copy[random_below(*size)] = (uint8_t)random_below(256);
    return copy;
}

static uint32_t number_at(const uint8_t *bytes, size_t size)
{
    return size ? number_at(bytes, size - 1) << 8 | bytes[size - 1] : 0;
}

static uint16_t header_sum(const uint8_t *ip)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < (size_t)(ip[0] & 0xf) * 4; i += 2)
        sum += number_at(ip + i, 2);
    return (uint16_t)(sum % 0xffff);
}

static size_t random_frame(uint8_t frame[128])
{
    size_t size = random_below(64);
    for (size_t i = 0; i < 128; i++)
        frame[i] = (uint8_t)ONE_OF(0, 1, 2, 8, 0x50, (uint32_t)random_below(256));
    struct route route = {ONE_OF(GUEST, GUEST, GUEST, PEER, OUTSIDE),
                          ONE_OF(NETWORK_GATEWAY, PEER, OUTSIDE, GUEST, 0, UINT32_MAX),
                          (uint8_t)ONE_OF(IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP, IPPROTO_GRE)};
    uint8_t *ip = put_be16(frame + 12, (uint16_t)ONE_OF(ETHERTYPE_IP, ETHERTYPE_IP, ETHERTYPE_IP,
                                                        ETHERTYPE_ARP, ETHERTYPE_IPV6));
    uint8_t *payload = packet_put_header(ip, route, size);
    put_be16(put_be16(payload + 2, (uint16_t)ONE_OF(DNS_PORT, 80)), (uint16_t)ONE_OF(8, 7, 99));
    ip[0] = (uint8_t)ONE_OF(0x45, 0x45, 0x45, 0x45, 0x46, 0x44, 0x4f, 0x65);
    put_be16(ip + 6, (uint16_t)ONE_OF(0, 0x4000, 0x4000, 0x2000, 1));
    put_be16(ip + 10, 0);
    put_be16(ip + 10, (uint16_t)~header_sum(ip));
    return ETHERNET_HEADER_SIZE + IPV4_HEADER_SIZE + size;
}

Test(frame_filter, passes_only_what_is_allowed_whatever_the_bytes)
{
    size_t seen[FRAME_FOR_PEER + 1] = {0};
    for (int round = 0; round < 200000; round++) {
        uint8_t whole[128];
        size_t size = random_frame(whole);
        AUTO_FREE uint8_t *frame = damaged(whole, &size);
        struct ruling ruling = filter_frame(&job, cursor_over(frame, size));
        seen[ruling.kind]++;
        if (ruling.kind == FRAME_DENIED || ruling.kind == FRAME_IGNORED || ruling.kind == FRAME_ARP)
            continue;

        const uint8_t *ip = frame + ETHERNET_HEADER_SIZE;
        size_t length = number_at(ip + 2, 2), header = (size_t)(ip[0] & 0xf) * 4;
        uint32_t destination = number_at(ip + 16, 4);
        bool is_plain = header == 20 && (number_at(ip + 6, 2) & 0x3fff) == 0;
        bool is_ours = number_at(frame + 12, 2) == ETHERTYPE_IP && ip[0] >> 4 == 4 &&
                       header >= 20 && header <= length && length <= size - 14 &&
                       header_sum(ip) == 0 && number_at(ip + 12, 4) == GUEST;
        bool is_allowed = destination == PEER;
        if (ruling.kind == FRAME_TCP) {
            tcp_option(ruling.segment.header, TCPOPT_MAXSEG);
            is_allowed = is_plain && ip[9] == IPPROTO_TCP && destination != 0 &&
                         destination != UINT32_MAX && destination != GUEST && ip[32] >> 4 >= 5 &&
                         20 + (size_t)(ip[32] >> 4) * 4 <= length;
        } else if (ruling.kind != FRAME_FOR_PEER) {
            bool is_dns = ip[9] == IPPROTO_UDP && number_at(ip + 22, 2) == DNS_PORT &&
                          number_at(ip + 24, 2) == 8 + ruling.query.left;
            is_allowed = is_plain && destination == NETWORK_GATEWAY && length >= 28 &&
                         (ruling.kind == FRAME_DNS ? is_dns : ip[9] == IPPROTO_ICMP && ip[20] == 8);
        }
        if (!is_ours || !is_allowed)
            cr_assert_fail("round %d passed as kind %d", round, ruling.kind);
    }
    cr_assert(seen[FRAME_TCP] && seen[FRAME_DNS] && seen[FRAME_PING] && seen[FRAME_FOR_PEER]);
}

static size_t random_query(uint8_t *message)
{
    uint8_t *next = put_be32(put_be32(put_be32(message, 0x12340100), 1 << 16), 0);
    for (uint64_t labels = random_below(7); labels > 0; labels--) {
        uint32_t size = *next++ = (uint8_t)ONE_OF(1, 3, 61, 63, 63, 64);
        uint32_t odd = ONE_OF('a', '.', '\\', 0, 0xff);
        while (size-- > 0)
            *next++ = (uint8_t)ONE_OF('Z', odd, odd, odd);
    }
    *next++ = 0;
    return (size_t)(put_be16(put_be16(next, DNS_TYPE_A), 1) - message);
}

/* The wire form of a name as the reader spells it. */
static size_t labels_of(const char *text, uint8_t *bytes)
{
    uint8_t *length = bytes, *next = bytes + 1;
    for (*length = 0; *text; text++) {
        if (*text == '.') {
            length = next++;
            *length = 0;
            continue;
        }
        bool is_escape = *text == '\\';
        *next++ =
            is_escape ? (uint8_t)strtoul((char[]){text[2], text[3], 0}, NULL, 16) : (uint8_t)*text;
        text += is_escape ? 3 : 0;
        ++*length;
    }
    if (*length)
        *next++ = 0;
    return (size_t)(next - bytes);
}

Test(dns, reads_a_name_without_ambiguity_and_answers_within_bounds)
{
    size_t understood = 0;
    for (int round = 0; round < 50000; round++) {
        uint8_t whole[512], again[512], answer[DNS_ANSWER_MAX];
        size_t size = random_query(whole);
        AUTO_FREE uint8_t *message = damaged(whole, &size);
        struct dns_query query;
        if (!dns_read_query(cursor_over(message, size), &query))
            continue;
        struct dns_answer found = {
            .code = query.fault, .address_count = !query.fault, .addresses = {OUTSIDE}};
        size_t answered = dns_write_answer(&query, found, answer);
        bool holds = answered == 12 && answer[2] & 0x80;
        if (!query.fault) {
            size_t name = labels_of(query.name, again);
            holds = name <= DNS_NAME_MAX && memcmp(again, message + 12, name) == 0 &&
                    again[0] <= 63 && answered == 12 + name + 4 + 16 &&
                    memcmp(answer + 12, message + 12, name + 4) == 0 &&
                    number_at(answer + answered - 4, 4) == OUTSIDE;
            understood++;
        }
        if (!holds || dns_read_query(cursor_over(answer, answered), &query))
            cr_assert_fail("round %d", round);
    }
    cr_assert(understood > 5000);
}

Test(names, never_share_an_address_or_lose_one_when_the_table_is_full)
{
    static struct names names;
    static uint32_t given[NAMES_MAX + 100];
    char name[32];
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < COUNT_OF(given); i++) {
            snprintf(name, sizeof name, "host%zu.example.com", i);
            uint32_t address = names_address_for(&names, name);
            given[i] = pass == 0 ? address : given[i];
            if (address != given[i] || (address != 0) != (i < NAMES_MAX) ||
                (address && strcmp(names_at(&names, address), name) != 0))
                cr_assert_fail("%s", name);
        }
    cr_assert(!names_at(&names, NETWORK_MADE_UP - 1) && !names_at(&names, UINT32_MAX));
    names_free(&names);
}

Test(names, have_the_addresses_that_snapshots_remember)
{
    static struct names names;
    cr_assert_str_eq(ipv4_text(names_address_for(&names, "api.example.com")).text, "29.19.58.111");
    cr_assert_str_eq(names_at(&names, NETWORK_MADE_UP_SPARE + (58 << 8) + 111), "api.example.com");
    names.uses_spare_range = true;
    cr_assert_str_eq(ipv4_text(names_address_for(&names, "api.example.com")).text, "198.19.58.111");
    cr_assert(!names_own(&names, NETWORK_MADE_UP));
    names_free(&names);
}

Test(flows, a_busy_one_is_remembered_through_a_flood_of_others)
{
    static struct flows flows;
    struct packet busy = {.route.protocol = IPPROTO_UDP}, other = busy;
    cr_assert(flows_note(&flows, 0, &busy, true));
    for (other.source_port = 1; other.source_port != 0; other.source_port++)
        if (!flows_note(&flows, 0, &other, true) || flows_note(&flows, 0, &busy, true))
            cr_assert_fail("port %u", other.source_port);
}
