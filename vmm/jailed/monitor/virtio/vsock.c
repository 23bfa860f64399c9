/* virtio-vsock, with one destination.
 *
 * The device has a single backend, a stream to the supervisor that was opened before the monitor
 * started. The first connection to VSOCK_CONTROL_PORT is joined to it. Every other packet gets a
 * reset, and so does that port from then on: there is no table of connections and no code that
 * could make one. All of a sandbox's jobs share the one stream (lib/protocol/channel.h).
 *
 * Data moves directly between guest memory and the backend. The device keeps at most one chain
 * from each queue while the backend is not ready. */
#include <errno.h>
#include <linux/virtio_ids.h>
#include <linux/virtio_vsock.h>
#include <sys/param.h>

#include "jailed/monitor/virtio/outflow.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/wire.h"

enum { RECEIVE_QUEUE, TRANSMIT_QUEUE, EVENT_QUEUE, QUEUE_COUNT };
enum { REPLIES_MAX = 64, WINDOW = 256 * 1024, PACKET_MAX = 64 * 1024 };

struct vsock {
    struct virtio_device device;
    struct virtio_vsock_config config;

    enum { LISTENING, CONNECTED, ENDED } state;
    uint32_t guest_port;
    uint32_t guest_window, guest_forwarded, sent; /* credit toward the guest */
    uint32_t forwarded, forwarded_announced;      /* credit from it */
    bool credit_requested;

    struct virtio_vsock_hdr replies[REPLIES_MAX];
    unsigned first_reply, reply_count;

    bool holding_transmit, holding_receive;
    struct chain transmit, receive;
};

static void reply(struct vsock *vsock, const struct virtio_vsock_hdr *packet, uint16_t operation)
{
    INVARIANT(vsock->reply_count < REPLIES_MAX);
    vsock->replies[(vsock->first_reply + vsock->reply_count++) % REPLIES_MAX] =
        (struct virtio_vsock_hdr){
            .src_cid = packet->dst_cid,
            .src_port = packet->dst_port,
            .dst_cid = VSOCK_GUEST_CID,
            .dst_port = packet->src_port,
            .type = packet->type,
            .op = operation,
            .buf_alloc = operation == VIRTIO_VSOCK_OP_RESPONSE ? WINDOW : 0,
        };
}

static void end_connection(struct vsock *vsock)
{
    vsock->state = ENDED;
    descriptor_close(&vsock->device.backend);
}

static bool is_for_control_port(const struct virtio_vsock_hdr *packet)
{
    return packet->type == VIRTIO_VSOCK_TYPE_STREAM && packet->src_cid == VSOCK_GUEST_CID &&
           packet->dst_cid == VSOCK_HOST_CID && packet->dst_port == VSOCK_CONTROL_PORT;
}

/* Returns how many bytes after the header are for the backend. */
static uint32_t handle_packet(struct vsock *vsock, const struct virtio_vsock_hdr *packet)
{
    bool ours = is_for_control_port(packet);
    if (ours && vsock->state == LISTENING && packet->op == VIRTIO_VSOCK_OP_REQUEST) {
        vsock->state = CONNECTED;
        vsock->guest_port = packet->src_port;
        vsock->guest_window = packet->buf_alloc;
        reply(vsock, packet, VIRTIO_VSOCK_OP_RESPONSE);
        return 0;
    }
    if (ours && vsock->state == CONNECTED && packet->src_port == vsock->guest_port) {
        vsock->guest_window = packet->buf_alloc;
        vsock->guest_forwarded = packet->fwd_cnt;
        vsock->credit_requested |= packet->op == VIRTIO_VSOCK_OP_CREDIT_REQUEST;
        if (packet->op == VIRTIO_VSOCK_OP_RW)
            return packet->len;
        if (packet->op == VIRTIO_VSOCK_OP_CREDIT_UPDATE ||
            packet->op == VIRTIO_VSOCK_OP_CREDIT_REQUEST)
            return 0;
        end_connection(vsock);
    }
    if (packet->op != VIRTIO_VSOCK_OP_RST)
        reply(vsock, packet, VIRTIO_VSOCK_OP_RST);
    return 0;
}

static bool take_packet(struct vsock *vsock)
{
    struct span *bytes = &vsock->transmit.readable;
    struct virtio_vsock_hdr packet;
    if (vsock->reply_count == REPLIES_MAX ||
        !virtio_pop(&vsock->device, TRANSMIT_QUEUE, &vsock->transmit))
        return false;
    if (!span_read(bytes, &packet, sizeof packet) || packet.len > bytes->size) {
        virtio_fault(&vsock->device, "a vsock packet is shorter than its header says");
        return false;
    }
    span_truncate(bytes, handle_packet(vsock, &packet));
    vsock->forwarded += (uint32_t)bytes->size;
    return true;
}

/* Each of the two directions moves one packet, and says whether it did. */
static bool transmit(struct vsock *vsock)
{
    if (!vsock->holding_transmit && !take_packet(vsock))
        return false;
    vsock->holding_transmit = !outflow_write(&vsock->device, &vsock->transmit.readable);
    if (!vsock->holding_transmit)
        queue_push(&vsock->device.queues[TRANSMIT_QUEUE], &vsock->transmit, 0);
    return !vsock->holding_transmit;
}

static uint32_t guest_credit(const struct vsock *vsock)
{
    uint32_t unread = vsock->sent - vsock->guest_forwarded;
    return vsock->state == CONNECTED && unread < vsock->guest_window ? vsock->guest_window - unread
                                                                     : 0;
}

/* Fills what follows the header. Returns the length, or 0 if there is nothing to read now. */
static uint32_t read_backend(struct vsock *vsock)
{
    struct iovec parts[QUEUE_SIZE_MAX];
    struct span payload = vsock->receive.writable;
    for (int i = 0; i < payload.count; i++)
        parts[i] = payload.parts[i];
    payload.parts = parts;
    span_skip(&payload, sizeof(struct virtio_vsock_hdr));
    span_truncate(&payload, MIN(guest_credit(vsock), PACKET_MAX));
    if (payload.size == 0)
        return 0;
    ssize_t size = readv(vsock->device.backend, payload.parts, payload.count);
    if (size == 0)
        errno = EPIPE;
    if (size <= 0 && errno != EAGAIN && errno != EINTR)
        virtio_fail(&vsock->device, "cannot read from the supervisor");
    return size > 0 ? (uint32_t)size : 0;
}

static bool next_packet(struct vsock *vsock, struct virtio_vsock_hdr *packet)
{
    if (vsock->reply_count > 0) {
        *packet = vsock->replies[vsock->first_reply++ % REPLIES_MAX];
        vsock->reply_count--;
        return true;
    }
    uint32_t size = read_backend(vsock);
    bool owes_credit =
        vsock->credit_requested || vsock->forwarded - vsock->forwarded_announced >= WINDOW / 4;
    if (vsock->state != CONNECTED || (size == 0 && !owes_credit))
        return false;
    *packet = (struct virtio_vsock_hdr){
        .src_cid = VSOCK_HOST_CID,
        .src_port = VSOCK_CONTROL_PORT,
        .dst_cid = VSOCK_GUEST_CID,
        .dst_port = vsock->guest_port,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
        .op = size ? VIRTIO_VSOCK_OP_RW : VIRTIO_VSOCK_OP_CREDIT_UPDATE,
        .len = size,
        .buf_alloc = WINDOW,
        .fwd_cnt = vsock->forwarded,
    };
    vsock->sent += size;
    vsock->forwarded_announced = vsock->forwarded;
    vsock->credit_requested = false;
    return true;
}

static bool receive(struct vsock *vsock)
{
    struct virtio_vsock_hdr packet;
    if (!vsock->holding_receive && !virtio_pop(&vsock->device, RECEIVE_QUEUE, &vsock->receive))
        return false;
    if (vsock->receive.writable.size <= sizeof packet) {
        virtio_fault(&vsock->device, "a vsock receive buffer has no room for data");
        return false;
    }
    vsock->holding_receive = !next_packet(vsock, &packet);
    if (vsock->holding_receive)
        return false;
    span_write(&vsock->receive.writable, &packet, sizeof packet);
    queue_push(&vsock->device.queues[RECEIVE_QUEUE], &vsock->receive,
               (uint32_t)sizeof packet + packet.len);
    return true;
}

static void serve(struct virtio_device *device)
{
    struct vsock *vsock = (struct vsock *)device;
    for (bool moved = true; moved && !device->stopped;) {
        moved = transmit(vsock);
        moved |= receive(vsock);
    }
    short events = (short)((vsock->holding_transmit ? POLLOUT : 0) |
                           (vsock->holding_receive && guest_credit(vsock) ? POLLIN : 0));
    device->awaited = (struct pollfd){.fd = events ? device->backend : -1, .events = events};
}

static void reset(struct virtio_device *device)
{
    struct vsock *vsock = (struct vsock *)device;
    if (vsock->state == CONNECTED)
        end_connection(vsock);
    vsock->holding_transmit = vsock->holding_receive = false;
    vsock->reply_count = 0;
}

/* The one connection lives on in a restored machine, joined to its new supervisor. The two ends
 * fall silent before a machine is saved, so no data is on its way. If they could not, the
 * restored device resets that connection, and takes one more. */
enum { SAVED_ENDED, SAVED_CONNECTED, SAVED_CUT_OFF };

static void save(const struct virtio_device *device, struct buffer *state)
{
    const struct vsock *vsock = (const struct vsock *)device;
    const uint32_t fields[] = {device->is_cut_off ? SAVED_CUT_OFF : vsock->state == CONNECTED,
                               vsock->guest_port,
                               vsock->guest_window,
                               vsock->guest_forwarded,
                               vsock->sent,
                               vsock->forwarded,
                               vsock->forwarded_announced,
                               vsock->credit_requested};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buffer_put_u32(state, fields[i]);
}

static void restore(struct virtio_device *device, struct cursor *state)
{
    struct vsock *vsock = (struct vsock *)device;
    uint32_t *const fields[] = {&vsock->guest_port,      &vsock->guest_window,
                                &vsock->guest_forwarded, &vsock->sent,
                                &vsock->forwarded,       &vsock->forwarded_announced};
    uint32_t saved = cursor_u32(state);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = cursor_u32(state);
    vsock->credit_requested = cursor_u32(state);
    if (saved == SAVED_CONNECTED) {
        vsock->state = CONNECTED;
    } else if (saved == SAVED_CUT_OFF) {
        reply(vsock,
              &(struct virtio_vsock_hdr){.dst_cid = VSOCK_HOST_CID,
                                         .dst_port = VSOCK_CONTROL_PORT,
                                         .src_port = vsock->guest_port,
                                         .type = VIRTIO_VSOCK_TYPE_STREAM},
              VIRTIO_VSOCK_OP_RST);
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            *fields[i] = 0;
    } else {
        end_connection(vsock);
    }
}

static bool open_vsock(struct virtio_device *device, const struct device_description *description,
                       struct error *error)
{
    struct vsock *vsock = (struct vsock *)device;
    vsock->config.guest_cid = VSOCK_GUEST_CID;
    device->config = &vsock->config;
    device->config_size = sizeof vsock->config;
    return true;
}

const struct virtio_operations virtio_vsock = {
    .id = VIRTIO_ID_VSOCK,
    .queue_count = QUEUE_COUNT,
    .queue_size_max = QUEUE_SIZE_MAX,
    .size = sizeof(struct vsock),
    .open = open_vsock,
    .serve = serve,
    .reset = reset,
    .save = save,
    .restore = restore,
};
