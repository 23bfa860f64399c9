/* The gateway's packet half, whole, between a guest, a peer and a dialling half that all follow the
 * input. The guest keeps track of sequence numbers, so that an input need only say how it strays.
 */
#include <net/ethernet.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jailed/packets/stack.h"
#include "judge.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/gateway.h"

enum { STEPS_MAX = 64, FLOWS = 4, FIRST_PORT = 40000, FIRST_SEQUENCE = -100 };
enum { TO_TCP = ETHERNET_HEADER_SIZE + IPV4_HEADER_SIZE, PERIOD = 256 };

static struct scene {
    struct flow {
        uint32_t address;
        uint16_t port;
        uint32_t next, expected;
    } flows[FLOWS];
    struct stream {
        int fd;
        uint64_t id;
        size_t received;
    } streams[FLOWS];
    size_t stream_count;
    uint32_t looked_up;
    bool is_deaf;     /* the guest leaves its wire unread */
    bool has_strayed; /* it has sent bytes that do not follow `pattern` */
} scene;
static uint8_t pattern[NETWORK_MTU + PERIOD], frame[NETWORK_FRAME_MAX + 2];

static void hear_frame(const uint8_t *bytes, size_t size)
{
    judge_to_guest(cursor_over(bytes, size));
    const uint8_t *ip = bytes + ETHERNET_HEADER_SIZE, *tcp = bytes + TO_TCP;
    if (number_at(ip - 2, 2) != ETHERTYPE_IP || number_at(ip + 12, 4) == PEER)
        return;
    if (ip[9] == IPPROTO_UDP)
        scene.looked_up = number_at(bytes + size - 4, 4);
    if (ip[9] == IPPROTO_TCP)
        scene.flows[number_at(tcp + 2, 2) % FLOWS].expected =
            number_at(tcp + 4, 4) + (uint32_t)(size - TO_TCP) - (tcp[12] >> 4) * 4U +
            !!(tcp[13] & (TH_SYN | TH_FIN));
}

static bool hear_request(void)
{
    struct dial_request request;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    if (recvmsg(far_ends.dialler, &message, 0) < 0)
        return false;
    PROPERTY((address_is_internal(request.address) ||
              request.address >> 16 == NETWORK_MADE_UP >> 16) == (*request.name != 0),
             "a connection has a name if its address is made up, and only then");
    PROPERTY(!*request.name || strcmp(request.name, "a.test") == 0 ||
                 strcmp(request.name + strlen(request.name) - 7, ".b.test") == 0,
             "only a name of the policy's is dialled");
    struct stream *stream = &scene.streams[scene.stream_count++ % FLOWS];
    descriptor_close(&stream->fd);
    *stream = (struct stream){.id = request.id};
    memcpy(&stream->fd, CMSG_DATA((struct cmsghdr *)control), sizeof stream->fd);
    return true;
}

static void turn(void)
{
    static uint8_t bytes[NETWORK_FRAME_MAX + 1];
    ssize_t size;
    program_turn();
    while (!scene.is_deaf && (size = read(far_ends.wire, bytes, sizeof bytes)) > 0)
        hear_frame(bytes, (size_t)size);
    while ((size = read(far_ends.peer, bytes, sizeof bytes)) > 0)
        judge_to_peer(cursor_over(bytes, (size_t)size));
    while (hear_request())
        ;
}

static void send_frame(size_t size)
{
    judge_from_guest(cursor_over(frame, size));
    send(far_ends.wire, frame, size, 0);
}

static uint32_t draw_address(struct cursor *input)
{
    const uint32_t known[] = {NETWORK_GATEWAY, PEER, GUEST, scene.looked_up, 0xc0000201, 0};
    return DRAW_FROM(input, known) ?: cursor_u32(input);
}

static uint8_t *put_headers(struct route route, size_t size)
{
    memset(frame, 0, ETHERNET_HEADER_SIZE);
    return packet_put_header(put_be16(frame + ETH_HLEN - 2, ETHERTYPE_IP), route, size);
}

static void send_any_frame(struct cursor *input)
{
    struct cursor bytes = draw_piece(input);
    size_t size = MIN(bytes.left, sizeof frame);
    cursor_copy(&bytes, frame, size);
    scene.has_strayed = true;
    send_frame(size);
}

/* The input may change a byte of the header, whose checksum is then put right. */
static size_t draw_packet(struct cursor *input, uint32_t source)
{
    uint8_t *header = frame + ETHERNET_HEADER_SIZE;
    struct route route = {source, draw_address(input), 0};
    route.protocol = draw_u8(input);
    uint8_t at = draw_u8(input), value = draw_u8(input);
    struct cursor payload = draw_piece(input);
    size_t size = MIN(payload.left, NETWORK_MTU - IPV4_HEADER_SIZE);
    cursor_copy(&payload, put_headers(route, size), size);
    if (route.protocol == IPPROTO_TCP && size >= TCP_HEADER_SIZE)
        payload_put_checksum(frame + TO_TCP, size, route);
    if (at < IPV4_HEADER_SIZE) {
        uint32_t sum = 0;
        header[at] = value;
        put_be16(header + 10, 0);
        for (size_t i = 0; i < (size_t)(*header & 0xf) * 4; i += 2)
            sum += number_at(header + i, 2);
        put_be16(header + 10, (uint16_t) ~(sum % UINT16_MAX));
    }
    return IPV4_HEADER_SIZE + size;
}

static void send_packet(struct cursor *input)
{
    size_t size = draw_packet(input, GUEST);
    scene.has_strayed |= frame[ETHERNET_HEADER_SIZE + 9] == IPPROTO_TCP;
    send_frame(ETHERNET_HEADER_SIZE + size);
}

static void send_from_peer(struct cursor *input)
{
    send(far_ends.peer, frame + ETHERNET_HEADER_SIZE, draw_packet(input, PEER), 0);
}

static void look_up(struct cursor *input)
{
    struct cursor query = draw_piece(input);
    size_t size = MIN(query.left, 1024) + UDP_HEADER_SIZE;
    uint8_t *next = put_headers((struct route){GUEST, NETWORK_GATEWAY, IPPROTO_UDP}, size);
    next = put_be32(put_be16(put_be16(next, FIRST_PORT), DNS_PORT), (uint32_t)size << 16);
    cursor_copy(&query, next, size - UDP_HEADER_SIZE);
    send_frame(TO_TCP + size);
}

struct shape {
    uint8_t flags;
    uint16_t window;
    uint32_t early, unacknowledged;
    struct cursor options, data;
};

static void send_segment(struct flow *flow, struct shape shape)
{
    size_t options = MIN(shape.options.left, TCP_HEADER_MAX - TCP_HEADER_SIZE) / 4 * 4;
    size_t data = MIN(shape.data.left, NETWORK_MTU - IPV4_HEADER_SIZE - TCP_HEADER_MAX);
    size_t size = TCP_HEADER_SIZE + options + data;
    struct route route = {GUEST, flow->address, IPPROTO_TCP};
    uint8_t *next =
        put_be16(put_headers(route, size), (uint16_t)(FIRST_PORT + (flow - scene.flows)));
    next = put_be32(put_be16(next, flow->port), flow->next + shape.early);
    next = put_be32(next, flow->expected - shape.unacknowledged);
    next = put_be16(next, (uint16_t)((TCP_HEADER_SIZE + options) / 4 << 12 | shape.flags));
    next = put_be32(put_be16(next, shape.window), 0);
    cursor_copy(&shape.options, next, options);
    cursor_copy(&shape.data, next + options, data);
    payload_put_checksum(frame + TO_TCP, size, route);
    send_frame(TO_TCP + size);
    if (!shape.early)
        flow->next += (uint32_t)data + !!(shape.flags & (TH_SYN | TH_FIN));
}

static void open_flow(struct cursor *input)
{
    struct flow *flow = &DRAW_FROM(input, scene.flows);
    *flow = (struct flow){.address = draw_address(input), .next = (uint32_t)FIRST_SEQUENCE};
    flow->port = draw_u16(input);
    send_segment(flow, (struct shape){TH_SYN, UINT16_MAX, .options = draw_piece(input)});
}

static struct cursor pattern_from(uint32_t sequence, size_t size)
{
    return cursor_over(pattern + (sequence - (uint32_t)FIRST_SEQUENCE - 1) % PERIOD,
                       MIN(size, NETWORK_MTU));
}

static void send_in_order(struct cursor *input)
{
    struct flow *flow = &DRAW_FROM(input, scene.flows);
    send_segment(flow, (struct shape){TH_ACK, UINT16_MAX,
                                      .data = pattern_from(flow->next, draw_u16(input))});
}

static void send_own_bytes(struct cursor *input)
{
    struct flow *flow = &DRAW_FROM(input, scene.flows);
    scene.has_strayed = true;
    send_segment(flow, (struct shape){TH_ACK, UINT16_MAX, .data = draw_piece(input)});
}

static void send_odd_segment(struct cursor *input)
{
    struct flow *flow = &DRAW_FROM(input, scene.flows);
    struct shape shape = {.flags = draw_u8(input)};
    shape.window = draw_u16(input);
    shape.early = cursor_u32(input);
    shape.unacknowledged = cursor_u32(input);
    shape.data = pattern_from(flow->next + shape.early, draw_u16(input));
    shape.options = draw_piece(input);
    scene.has_strayed |= shape.flags & TH_SYN;
    send_segment(flow, shape);
}

static void give_verdict(struct cursor *input)
{
    struct dial_notice notice = {.id = DRAW_FROM(input, scene.streams).id};
    notice.verdict = draw_u8(input) % 2;
    send(far_ends.dialler, &notice, sizeof notice, 0);
}

static void write_stream(struct cursor *input)
{
    int fd = DRAW_FROM(input, scene.streams).fd;
    send(fd, pattern, draw_u16(input) % sizeof pattern, 0);
}

static void read_stream(struct cursor *input)
{
    static uint8_t bytes[NETWORK_MTU];
    struct stream *stream = &DRAW_FROM(input, scene.streams);
    for (ssize_t size; (size = read(stream->fd, bytes, sizeof bytes)) > 0;) {
        MILESTONE("the guest's bytes come out of a stream");
        PROPERTY(scene.has_strayed ||
                     memcmp(bytes, pattern + stream->received % PERIOD, (size_t)size) == 0,
                 "a stream carries the guest's bytes, in order and once");
        stream->received += (size_t)size;
    }
}

static void end_stream(struct cursor *input)
{
    struct stream *stream = &DRAW_FROM(input, scene.streams);
    int how = draw_u8(input) % 4;
    if (how <= SHUT_RDWR)
        shutdown(stream->fd, how);
    else
        descriptor_close(&stream->fd);
}

static void wait_some_ticks(struct cursor *input)
{
    for (int ticks = draw_u8(input) % 32; ticks > 0; ticks--) {
        let_time_pass(STACK_TICK);
        program_turn();
    }
}

static void toggle_deafness(struct cursor *input)
{
    scene.is_deaf = !scene.is_deaf;
}

void fuzz_prepare(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)i;
    program_start();
}

void fuzz_one(struct cursor input)
{
    static void (*const steps[])(struct cursor *) = {
        send_any_frame, send_packet,    send_from_peer,   look_up,         open_flow,
        send_in_order,  send_own_bytes, send_odd_segment, give_verdict,    write_stream,
        read_stream,    end_stream,     wait_some_ticks,  toggle_deafness,
    };
    enum { IN_THE_SAME_TURN = 0x80 };
    scene = (struct scene){0};
    for (size_t i = 0; i < FLOWS; i++)
        scene.streams[i].fd = -1;
    for (int i = 0; i < STEPS_MAX && input.left > 0 && !input.failed; i++) {
        uint8_t step = draw_u8(&input);
        steps[step % IN_THE_SAME_TURN % COUNT_OF(steps)](&input);
        if (!(step & IN_THE_SAME_TURN))
            turn();
    }
    scene.is_deaf = false;
    turn();
    program_rest();
    do
        turn();
    while (program_is_busy());
    for (size_t i = 0; i < FLOWS; i++)
        descriptor_close(&scene.streams[i].fd);
}
