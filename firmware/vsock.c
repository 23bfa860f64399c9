#include "vsock.h"

#include <linux/virtio_ids.h>
#include <linux/virtio_vsock.h>
#include <string.h>

#include "lib/protocol/wire.h"
#include "platform.h"
#include "virtio.h"

enum { RECEIVE, TRANSMIT, QUEUE_COUNT };
enum { OUR_PORT = 1024, SCAN_PORT, PACKET_SIZE = 1024, BATCH = 64 };

static struct ring rings[QUEUE_COUNT];
static struct {
    struct virtio_vsock_hdr header;
    uint8_t data[PACKET_SIZE];
} packets[RING_SIZE];

/* All that the host ever sends; it gets no credit beyond this. */
static uint8_t received[65536];
static size_t received_size, read_size;

static struct virtio_vsock_hdr header_for(uint16_t operation, uint32_t size)
{
    return (struct virtio_vsock_hdr){
        .src_cid = VSOCK_GUEST_CID,
        .src_port = OUR_PORT,
        .dst_cid = VSOCK_HOST_CID,
        .dst_port = VSOCK_CONTROL_PORT,
        .type = VIRTIO_VSOCK_TYPE_STREAM,
        .op = operation,
        .len = size,
        .buf_alloc = sizeof received,
    };
}

static struct virtio_vsock_hdr receive_packet(void)
{
    uint16_t slot = (uint16_t)ring_await(&rings[RECEIVE]).id;
    struct virtio_vsock_hdr header = packets[slot].header;
    memcpy(received + received_size, packets[slot].data, header.len);
    received_size += header.len;
    ring_offer(&rings[RECEIVE], slot);
    return header;
}

void vsock_connect(void)
{
    virtio_start(virtio_find(VIRTIO_ID_VSOCK, 0), rings, QUEUE_COUNT);
    for (unsigned i = 0; i < RING_SIZE; i++)
        ring_offer(
            &rings[RECEIVE],
            ring_chain(&rings[RECEIVE], &(struct piece){&packets[i], sizeof packets[i], true}, 1));
    struct virtio_vsock_hdr request = header_for(VIRTIO_VSOCK_OP_REQUEST, 0);
    ring_transact(&rings[TRANSMIT], &(struct piece){&request, sizeof request, false}, 1);
    if (receive_packet().op != VIRTIO_VSOCK_OP_RESPONSE)
        platform_reset();
}

void vsock_write(const void *bytes, size_t size)
{
    struct virtio_vsock_hdr header = header_for(VIRTIO_VSOCK_OP_RW, (uint32_t)size);
    ring_transact(&rings[TRANSMIT],
                  (struct piece[]){{&header, sizeof header, false}, {bytes, (uint32_t)size, false}},
                  2);
}

void vsock_read(void *bytes, size_t size)
{
    while (received_size - read_size < size) {
        ring_notify(&rings[RECEIVE]);
        receive_packet();
    }
    memcpy(bytes, received + read_size, size);
    read_size += size;
}

void vsock_scan(uint32_t cid, uint32_t first, uint32_t count, uint32_t step,
                void (*open)(uint32_t port))
{
    static struct virtio_vsock_hdr requests[BATCH];
    for (uint32_t done = 0, batch; done < count; done += batch) {
        batch = count - done < BATCH ? count - done : BATCH;
        for (uint32_t i = 0; i < batch; i++) {
            requests[i] = header_for(VIRTIO_VSOCK_OP_REQUEST, 0);
            requests[i].src_port = SCAN_PORT;
            requests[i].dst_cid = cid;
            requests[i].dst_port = first + (done + i) * step;
            ring_offer(&rings[TRANSMIT],
                       ring_chain(&rings[TRANSMIT],
                                  &(struct piece){&requests[i], sizeof requests[i], false}, 1));
        }
        ring_notify(&rings[TRANSMIT]);
        for (uint32_t answered = 0; answered < batch;) {
            struct virtio_vsock_hdr answer = receive_packet();
            if (answer.dst_port != SCAN_PORT)
                continue;
            if (answer.op != VIRTIO_VSOCK_OP_RST)
                open(answer.src_port);
            ring_await(&rings[TRANSMIT]);
            answered++;
        }
    }
}
