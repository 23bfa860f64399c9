/* virtio-net over a packet socket to the gateway, a frame in each packet. No offload is offered,
 * and no frame is looked at. The device keeps at most one chain from each queue while the socket is
 * not ready, so a full socket holds the guest back and loses nothing. */
#include <errno.h>
#include <linux/virtio_ids.h>
#include <linux/virtio_net.h>

#include "monitor/virtio/device.h"
#include "protocol/network.h"

enum { RECEIVE_QUEUE, TRANSMIT_QUEUE, QUEUE_COUNT };

struct net {
    struct virtio_device device;
    struct virtio_net_config config;
    bool unplugged; /* the gateway has gone, which is for the supervisor to act on */
    bool holding_transmit, holding_receive;
    struct chain transmit, receive;
};

static bool is_busy(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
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
    }
    bool fits = frame->size <= NETWORK_FRAME_MAX;
    net->holding_transmit =
        fits && is_busy(writev(net->device.backend, frame->parts, frame->count));
    if (!net->holding_transmit)
        queue_push(&net->device.queues[TRANSMIT_QUEUE], &net->transmit, 0);
    return !net->holding_transmit;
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
    }
    ssize_t size = net->unplugged ? 0 : readv(net->device.backend, room->parts, room->count);
    net->holding_receive = size <= 0;
    net->unplugged = size <= 0 && !is_busy(size);
    if (size > 0)
        queue_push(&net->device.queues[RECEIVE_QUEUE], &net->receive,
                   (uint32_t)(sizeof header + (size_t)size));
    return size > 0;
}

static void serve(struct virtio_device *device)
{
    struct net *net = (struct net *)device;
    while (transmit(net))
        ;
    while (receive(net))
        ;
    short events = (short)((net->holding_transmit ? POLLOUT : 0) |
                           (net->holding_receive && !net->unplugged ? POLLIN : 0));
    device->awaited = (struct pollfd){.fd = events ? device->backend : -1, .events = events};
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
