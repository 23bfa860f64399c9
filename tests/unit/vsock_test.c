#include <linux/virtio_vsock.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/protocol/wire.h"
#include "rig.h"

enum { RECEIVE, TRANSMIT };
enum {
    HEADER = sizeof(struct virtio_vsock_hdr),
    OUR_PORT = 1234,
    OUT_AT = RIG_BUFFERS_AT,
    IN_AT = 2 << 20
};

static int supervisor;

static void start_vsock(void)
{
    int pair[2];
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    supervisor = pair[0];
    rig_create((struct device_description){.kind = DEVICE_VSOCK}, pair[1]);
    rig_start();
}

TestSuite(vsock, .init = start_vsock);

static struct virtio_vsock_hdr packet(uint16_t operation, uint32_t size)
{
    return (struct virtio_vsock_hdr){VSOCK_GUEST_CID,    VSOCK_HOST_CID, OUR_PORT,
                                     VSOCK_CONTROL_PORT, size,           VIRTIO_VSOCK_TYPE_STREAM,
                                     operation,          .buf_alloc = 10};
}

static void offer(struct virtio_vsock_hdr header)
{
    memcpy(rig.ram + OUT_AT, &header, HEADER);
    RIG_OFFER(TRANSMIT, {OUT_AT, HEADER + header.len, false});
}

static struct virtio_vsock_hdr receive(void)
{
    struct virtio_vsock_hdr header;
    RIG_OFFER(RECEIVE, {IN_AT, 20, true}, {IN_AT + 20, 4096, true});
    rig_await(RECEIVE);
    memcpy(&header, rig.ram + IN_AT, HEADER);
    return header;
}

static uint16_t ask(struct virtio_vsock_hdr header)
{
    offer(header);
    rig_await(TRANSMIT);
    return receive().op;
}

static void connect_agent(void)
{
    cr_assert(ask(packet(VIRTIO_VSOCK_OP_REQUEST, 0)) == VIRTIO_VSOCK_OP_RESPONSE);
}

static bool supervisor_got_nothing(void)
{
    char byte;
    return read(supervisor, &byte, 1) < 0;
}

Test(vsock, nothing_but_the_control_port_answers)
{
    for (int round = 0; round < 100000; round++) {
        struct virtio_vsock_hdr header =
            packet(random_below(2) ? VIRTIO_VSOCK_OP_REQUEST : VIRTIO_VSOCK_OP_RW, 4);
        uint64_t flip = UINT64_C(1) << random_below(64);
        switch (random_below(4)) {
        case 0:
            header.dst_port ^= 1 + (uint32_t)random_below(random_below(2) ? UINT32_MAX : 70000);
            break;
        case 1:
            header.dst_cid ^= flip;
            break;
        case 2:
            header.src_cid ^= flip;
            break;
        default:
            header.type ^= (uint16_t)(1 + random_below(65535));
        }
        if (ask(header) != VIRTIO_VSOCK_OP_RST)
            cr_assert_fail("round %d was not reset", round);
        if (round == 50000)
            connect_agent();
    }
    cr_assert(supervisor_got_nothing());
}

Test(vsock, the_control_port_takes_one_connection_once)
{
    char byte;
    struct virtio_vsock_hdr intruder = packet(VIRTIO_VSOCK_OP_REQUEST, 0);
    cr_assert(ask(packet(VIRTIO_VSOCK_OP_RW, 4)) == VIRTIO_VSOCK_OP_RST);
    connect_agent();
    intruder.src_port++;
    cr_assert(ask(intruder) == VIRTIO_VSOCK_OP_RST);
    intruder.op = VIRTIO_VSOCK_OP_RW;
    intruder.len = 4;
    cr_assert(ask(intruder) == VIRTIO_VSOCK_OP_RST && supervisor_got_nothing());

    rig_start();
    cr_assert(read(supervisor, &byte, 1) == 0 &&
              ask(packet(VIRTIO_VSOCK_OP_REQUEST, 0)) == VIRTIO_VSOCK_OP_RST);
}

Test(vsock, a_packet_means_the_same_however_it_is_split)
{
    struct virtio_vsock_hdr header = packet(VIRTIO_VSOCK_OP_RW, 5);
    connect_agent();
    memcpy(rig.ram + OUT_AT, &header, HEADER);
    memcpy(rig.ram + OUT_AT + HEADER, "hello, and what lies beyond its length", 39);
    for (uint32_t cut = 0; cut <= HEADER + 10; cut++) {
        char received[64] = "";
        RIG_OFFER(TRANSMIT, {OUT_AT, cut, false}, {OUT_AT + cut, HEADER + 10 - cut, false});
        rig_await(TRANSMIT);
        cr_assert(read(supervisor, received, sizeof received) == 5);
        cr_assert_str_eq(received, "hello");
    }
}

Test(vsock, a_packet_shorter_than_it_says_is_a_fault)
{
    struct virtio_vsock_hdr header = packet(VIRTIO_VSOCK_OP_RW, 5);
    connect_agent();
    memcpy(rig.ram + OUT_AT, &header, HEADER);
    RIG_OFFER(TRANSMIT, {OUT_AT, HEADER + 4, false});
    rig_serve();
    cr_assert(rig.stopped && rig.event == MONITOR_DEVICE_FAULT && supervisor_got_nothing());
}

Test(vsock, sends_no_more_than_the_guest_has_credit_for)
{
    struct vring_used_elem used;
    struct virtio_vsock_hdr update = packet(VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0);
    connect_agent();
    cr_assert(write(supervisor, "0123456789abcdef", 16) == 16 && receive().len == 10);
    RIG_OFFER(RECEIVE, {IN_AT, 4096, true});
    rig_serve();
    cr_assert(!rig_take(RECEIVE, &used) && rig.device->awaited.fd < 0);
    update.fwd_cnt = 4;
    offer(update);
    cr_assert(rig_await(RECEIVE) == HEADER + 4 && memcmp(rig.ram + IN_AT + HEADER, "abcd", 4) == 0);
}

Test(vsock, holds_the_guest_back_while_the_supervisor_does_not_read)
{
    struct vring_used_elem used;
    connect_agent();
    offer(packet(VIRTIO_VSOCK_OP_RW, 1 << 20));
    rig_serve();
    cr_assert(!rig_take(TRANSMIT, &used) && rig.device->awaited.events == POLLOUT && !rig.stopped);
}

Test(vsock, keeps_few_replies_for_a_guest_that_takes_none)
{
    struct virtio_vsock_hdr header = packet(VIRTIO_VSOCK_OP_REQUEST, 0);
    header.dst_port = 80;
    for (int i = 0; i < QUEUE_SIZE_MAX; i++)
        offer(header);
    rig_serve();
    cr_assert(rig.queues[TRANSMIT].ring.used->idx == 64);
    for (int i = 0; i < QUEUE_SIZE_MAX; i++)
        cr_assert(receive().op == VIRTIO_VSOCK_OP_RST);
}

Test(vsock, one_wake_up_has_a_budget_and_asks_for_another)
{
    for (int i = 0; i < QUEUE_SIZE_MAX; i++)
        offer(packet(VIRTIO_VSOCK_OP_RST, 0));
    rig.woken = false;
    virtio_serve(rig.device);
    cr_assert(rig.queues[TRANSMIT].ring.used->idx == DEVICE_BUDGET && rig.woken);
    rig_serve();
    cr_assert(rig.queues[TRANSMIT].ring.used->idx == QUEUE_SIZE_MAX);
}
