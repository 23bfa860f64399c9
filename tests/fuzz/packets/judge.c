#include "judge.h"

#include <net/ethernet.h>
#include <netinet/ip.h>

#include "jailed/packets/dns.h"
#include "jailed/packets/filter.h"

static bool sums_up(uint64_t sum, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i += 2)
        sum += (uint32_t)bytes[i] << 8 | (i + 1 < size ? bytes[i + 1] : 0);
    return sum % UINT16_MAX == 0;
}

static struct ip header_of(struct cursor packet)
{
    struct ip header;
    PROPERTY(cursor_copy(&packet, &header, sizeof header) && header.ip_v == 4 &&
                 header.ip_hl >= 5 && header.ip_hl * 4 <= ntohs(header.ip_len) &&
                 ntohs(header.ip_len) <= packet.left + sizeof header &&
                 sums_up(0, packet.bytes - sizeof header, (size_t)header.ip_hl * 4),
             "a packet that passes is whole IPv4");
    return header;
}

static uint32_t take_type(struct cursor *frame)
{
    struct cursor header = cursor_part(frame, ETH_HLEN);
    PROPERTY(!frame->failed && frame->left <= NETWORK_MTU, "a frame that passes is of a size");
    return number_at(header.bytes + ETH_HLEN - 2, 2);
}

void judge_from_guest(struct cursor frame)
{
    /* The program reads frames into a large array, where a read past one's end goes unseen. */
    AUTO_FREE uint8_t *exact = memcpy(heap_resize(NULL, frame.left), frame.bytes, frame.left);
    struct ruling ruling = filter_frame(
        &(struct packets_job){.address = GUEST, .peer_count = 1, .peer_addresses = {PEER}},
        cursor_over(exact, frame.left));
    if (ruling.kind == FRAME_DENIED || ruling.kind == FRAME_IGNORED)
        return;
    uint32_t type = take_type(&frame);
    PROPERTY(type == (ruling.kind == FRAME_ARP ? ETHERTYPE_ARP : ETHERTYPE_IP),
             "only ARP and IPv4 pass");
    if (ruling.kind == FRAME_ARP)
        return;
    struct ip header = header_of(frame);
    uint32_t destination = ntohl(header.ip_dst.s_addr);
    PROPERTY(ntohl(header.ip_src.s_addr) == GUEST, "only the guest's own address passes");
    PROPERTY((ruling.kind == FRAME_FOR_PEER) == (destination == PEER), "a link has two ends");
    if (ruling.kind == FRAME_FOR_PEER)
        return;
    PROPERTY(header.ip_hl == 5 && !(ntohs(header.ip_off) & (IP_MF | IP_OFFMASK)),
             "no fragment or option passes");
    if (ruling.kind == FRAME_TCP)
        PROPERTY(header.ip_p == IPPROTO_TCP, "only TCP reaches the stack");
    else
        PROPERTY(destination == NETWORK_GATEWAY &&
                     header.ip_p == (ruling.kind == FRAME_DNS ? IPPROTO_UDP : IPPROTO_ICMP),
                 "all else that passes is a lookup or a ping, for the gateway itself");
}

static void judge_answer(const uint8_t *answer, size_t size)
{
    PROPERTY(size >= 12 && size <= DNS_ANSWER_MAX && answer[2] & 0x80, "a lookup gets an answer");
    if (number_at(answer + 6, 2) == 0)
        return;
    MILESTONE("a lookup is answered");
    const uint8_t *next = answer + 12;
    while (*next)
        next += 1 + *next;
    PROPERTY(number_at(next + 1, 2) != DNS_TYPE_A ||
                 number_at(answer + size - 4, 4) >> 17 == NETWORK_RANGE >> 17 ||
                 number_at(answer + size - 4, 4) >> 16 == NETWORK_MADE_UP >> 16,
             "a lookup yields only made-up addresses");
}

void judge_to_guest(struct cursor frame)
{
    if (take_type(&frame) == ETHERTYPE_ARP)
        return;
    struct ip header = header_of(frame);
    uint32_t source = ntohl(header.ip_src.s_addr), destination = ntohl(header.ip_dst.s_addr);
    PROPERTY(destination == GUEST || (source == NETWORK_GATEWAY && header.ip_p == IPPROTO_ICMP),
             "the guest gets only what is for it, and errors");
    if (source == PEER)
        return;
    const uint8_t *payload = frame.bytes + sizeof header;
    size_t size = frame.left - sizeof header;
    uint64_t pseudo_header = (uint64_t)source + destination + header.ip_p + size;
    PROPERTY(sums_up(header.ip_p == IPPROTO_ICMP ? 0 : pseudo_header, payload, size),
             "the gateway's checksums are right");
    if (header.ip_p == IPPROTO_UDP)
        judge_answer(payload + UDP_HEADER_SIZE, size - UDP_HEADER_SIZE);
}

void judge_to_peer(struct cursor packet)
{
    struct ip header = header_of(packet);
    PROPERTY(ntohl(header.ip_src.s_addr) == GUEST && ntohl(header.ip_dst.s_addr) == PEER,
             "a peer gets only what is for it, from the guest's own address");
}
