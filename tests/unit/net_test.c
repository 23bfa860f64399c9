#include <linux/virtio_net.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/protocol/network.h"
#include "rig.h"

enum { RECEIVE, TRANSMIT };
enum { HEADER = sizeof(struct virtio_net_hdr_v1), OUT_AT = RIG_BUFFERS_AT, IN_AT = 2 << 20 };

static int gateway;
static uint8_t heard[NETWORK_FRAME_MAX + 100];

static void start_net(void)
{
    int ends[2];
    cr_assert(packet_socket_pair(ends));
    gateway = ends[0];
    rig_create((struct device_description){.kind = DEVICE_NET}, ends[1]);
    rig_start();
}

TestSuite(net, .init = start_net);

Test(net, a_frame_is_one_packet_however_it_is_split)
{
    memcpy(rig.ram + OUT_AT + HEADER, "frame", 5);
    for (uint32_t split = 0; split <= HEADER + 5; split++) {
        RIG_OFFER(TRANSMIT, {OUT_AT, split, false}, {OUT_AT + split, HEADER + 5 - split, false});
        rig_await(TRANSMIT);
        cr_assert(read(gateway, heard, sizeof heard) == 5 && memcmp(heard, "frame", 5) == 0);

        memset(rig.ram + IN_AT, 0xff, 100);
        cr_assert(write(gateway, "reply", 5) == 5);
        RIG_OFFER(RECEIVE, {IN_AT, split, true}, {IN_AT + split, 100 - split, true});
        cr_assert(rig_await(RECEIVE) == HEADER + 5);
        cr_assert(memcmp(rig.ram + IN_AT, "\0\0\0\0\0\0\0\0\0\0\1\0reply", HEADER + 5) == 0);
    }
}

Test(net, an_empty_or_oversized_frame_is_dropped)
{
    static const uint32_t sizes[] = {0, NETWORK_FRAME_MAX + 1, NETWORK_FRAME_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        RIG_OFFER(TRANSMIT, {OUT_AT, HEADER + sizes[i], false});
        rig_await(TRANSMIT);
    }
    cr_assert(read(gateway, heard, sizeof heard) == NETWORK_FRAME_MAX &&
              read(gateway, heard, 1) < 0);
}

Test(net, a_full_socket_holds_the_guest_back_and_loses_nothing)
{
    struct vring_used_elem used;
    int offered = 0;
    do {
        cr_assert(offered++ < 10000);
        RIG_OFFER(TRANSMIT, {OUT_AT, HEADER + NETWORK_FRAME_MAX, false});
        rig_serve();
    } while (rig_take(TRANSMIT, &used));
    cr_assert(rig.device->awaited.events == POLLOUT);
    for (; offered > 0; offered--) {
        cr_assert(read(gateway, heard, sizeof heard) == NETWORK_FRAME_MAX);
        rig_serve();
    }
    cr_assert(rig_take(TRANSMIT, &used) && read(gateway, heard, 1) < 0);
}

Test(net, with_its_gateway_gone_it_waits_for_nothing)
{
    close(gateway);
    RIG_OFFER(RECEIVE, {IN_AT, 100, true});
    rig_serve();
    cr_assert(rig.device->awaited.fd < 0 && !rig.stopped);
}

Test(net, a_frame_with_no_header_is_a_fault)
{
    RIG_OFFER(TRANSMIT, {OUT_AT, HEADER - 1, false});
    rig_serve();
    cr_assert(rig.stopped && rig.event == MONITOR_DEVICE_FAULT);
}

Test(net, a_buffer_with_no_room_is_a_fault)
{
    RIG_OFFER(RECEIVE, {IN_AT, HEADER, true});
    rig_serve();
    cr_assert(rig.stopped && rig.event == MONITOR_DEVICE_FAULT);
}
