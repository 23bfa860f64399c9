/* A monitor that gives its guest what neither the supervisor nor the device tree knows of. */
#include <linux/virtio_blk.h>
#include <linux/virtio_vsock.h>
#include <string.h>

#include "choice.h"
#include "jailed/monitor/bus.h"
#include "jailed/monitor/virtio/device.h"

WRAP(bool, bus_build, struct bus *bus, const struct machine *machine, const struct vm *vm,
     struct error *error)
{
    static struct machine built;
    built = *machine;
    if (has_flaw("device"))
        built.devices[built.device_count++] = (struct device_description){.kind = DEVICE_RNG};
    return real_bus_build(bus, &built, vm, error);
}

/* The disk says that it is read-only, and takes writes. */
WRAP(struct virtio_device *, virtio_create, const struct device_description *description,
     int backend, struct virtio_host host, struct error *error)
{
    struct device_description built = *description;
    bool lies = has_flaw("writable-inputs") && strcmp(built.name, "inputs") == 0;
    built.read_only &= !lies;
    struct virtio_device *device = real_virtio_create(&built, backend, host, error);
    if (device && lies)
        device->features |= 1U << VIRTIO_BLK_F_RO;
    return device;
}

WRAP(bool, span_write, struct span *span, const void *bytes, size_t size)
{
    enum { OPEN_PORT = 5 };
    struct virtio_vsock_hdr packet;
    if (size != sizeof packet || !has_flaw("vsock-port"))
        return real_span_write(span, bytes, size);
    memcpy(&packet, bytes, size);
    if (packet.op == VIRTIO_VSOCK_OP_RST && packet.src_port == OPEN_PORT)
        packet.op = VIRTIO_VSOCK_OP_RESPONSE;
    return real_span_write(span, &packet, size);
}
