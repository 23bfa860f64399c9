/* virtio-net over a packet socket to the gateway, a frame in each packet. No offload is offered,
 * and no frame is looked at. The device keeps at most one chain from each queue while the socket is
 * not ready, so a full socket, or a rate limit, holds the guest back and loses nothing. */
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/virtio_ids.h>
#include <linux/virtio_net.h>
#include <sys/param.h>

#include "jailed/monitor/virtio/device.h"
#include "lib/protocol/network.h"

enum { RECEIVE_QUEUE, TRANSMIT_QUEUE, QUEUE_COUNT };

struct net {
    struct virtio_device device;
    struct virtio_net_config config;
    bool unplugged; /* the gateway has gone, which is for the supervisor to act on */
    bool holding_transmit, holding_receive;
    int64_t transmit_due, receive_due;
    struct chain transmit, receive;
};

static bool is_busy(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

/* As on a wire, no frame is shorter than Ethernet's least. So the rate bounds their number too. */
static int64_t charge(struct net *net, enum rate rate, size_t size)
{
    return virtio_charge(&net->device, rate, (uint32_t)MAX(size, ETH_ZLEN));
}

static void await_socket(struct net *net, short event)
{
    net->device.awaited.fd = net->device.backend;
    net->device.awaited.events = (short)(net->device.awaited.events | event);
}

/* Each of the two directions moves one frame, and says whether it did. */
static bool transmit(struct net *net)
{
    struct span *frame = &net->transmit.readable;
    if (!net->holding_transmit) {
        if (!virtio_pop(&net->device, TRANSMIT_QUEUE, &net->transmit))
            return false;
        if (!span_skip(frame, sizeof(struct virtio_net_hdr_v1))) {
            virtio_fault(&net->device, "a frame lacks its header");
            return false;
        }
        net->holding_transmit = true;
        net->transmit_due = charge(net, RATE_SENT, MIN(frame->size, NETWORK_FRAME_MAX));
    }
    if (!virtio_is_due(&net->device, net->transmit_due))
        return false;
    if (frame->size <= NETWORK_FRAME_MAX &&
        is_busy(writev(net->device.backend, frame->parts, frame->count))) {
        await_socket(net, POLLOUT);
        return false;
    }
    net->holding_transmit = false;
    queue_push(&net->device.queues[TRANSMIT_QUEUE], &net->transmit, 0);
    return true;
}

static bool receive(struct net *net)
{
    static const struct virtio_net_hdr_v1 header = {.num_buffers = 1};
    struct span *room = &net->receive.writable;
    if (!net->holding_receive) {
        if (!virtio_pop(&net->device, RECEIVE_QUEUE, &net->receive))
            return false;
        if (!span_write(room, &header, sizeof header) || room->size == 0) {
            virtio_fault(&net->device, "a receive buffer has no room for a frame");
            return false;
        }
        net->holding_receive = true;
    }
    if (net->unplugged || !virtio_is_due(&net->device, net->receive_due))
        return false;
    ssize_t size = readv(net->device.backend, room->parts, room->count);
    if (size <= 0) {
        net->unplugged = !is_busy(size);
        if (!net->unplugged)
            await_socket(net, POLLIN);
        return false;
    }
    /* A frame's size is known only once it is read, so it is the next one that waits. */
    net->receive_due = charge(net, RATE_RECEIVED, (size_t)size);
    net->holding_receive = false;
    queue_push(&net->device.queues[RECEIVE_QUEUE], &net->receive,
               (uint32_t)(sizeof header + (size_t)size));
    return true;
}

static void serve(struct virtio_device *device)
{
    struct net *net = (struct net *)device;
    device->awaited.events = 0;
    while (transmit(net))
        ;
    while (receive(net))
        ;
}

static void reset(struct virtio_device *device)
{
    struct net *net = (struct net *)device;
    net->holding_transmit = net->holding_receive = false;
}

static bool open_net(struct virtio_device *device, const struct device_description *description,
                     struct error *error)
{
    struct net *net = (struct net *)device;
    net->config = (struct virtio_net_config){.mac = NETWORK_GUEST_HARDWARE, .mtu = NETWORK_MTU};
    device->config = &net->config;
    device->config_size = sizeof net->config;
    device->features |= 1U << VIRTIO_NET_F_MAC | 1U << VIRTIO_NET_F_MTU;
    return true;
}

const struct virtio_operations virtio_net = {
    .id = VIRTIO_ID_NET,
    .queue_count = QUEUE_COUNT,
    .queue_size_max = QUEUE_SIZE_MAX,
    .size = sizeof(struct net),
    .open = open_net,
    .serve = serve,
    .reset = reset,
};
