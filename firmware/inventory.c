/* Reports, as JSON, what the machine really has. It asks each device that the device tree lists
 * what it is, and then looks for any that the tree does not list. */
#include <libfdt.h>
#include <linux/virtio_blk.h>
#include <linux/virtio_ids.h>

#include "agent.h"
#include "platform.h"
#include "virtio.h"
#include "vsock.h"

enum { WINDOW = 0x1000, WINDOWS_NEAR = 64, FAR_STEP = 4 << 20, SCANNED_PORTS = 1024 };
enum { VIRTIO_MAGIC = 0x74726976 };

static const char *separator = "";

static void print_port(uint32_t port)
{
    print(",");
    print_number(port);
}

/* It writes back what it has read, so a disk that does take the write is none the worse. */
static bool takes_a_write(struct ring *ring)
{
    static uint8_t sector[512];
    return disk_request(ring, VIRTIO_BLK_T_IN, 0, sector, sizeof sector) == VIRTIO_BLK_S_OK &&
           disk_request(ring, VIRTIO_BLK_T_OUT, 0, sector, sizeof sector) == VIRTIO_BLK_S_OK;
}

static void describe_disk(uint64_t device)
{
    static struct ring ring;
    char serial[VIRTIO_BLK_ID_BYTES + 1] = {0};
    virtio_start(device, &ring, 1);
    disk_request(&ring, VIRTIO_BLK_T_GET_ID, 0, serial, VIRTIO_BLK_ID_BYTES);
    bool read_only = virtio_get(device, VIRTIO_MMIO_DEVICE_FEATURES) & 1U << VIRTIO_BLK_F_RO &&
                     !takes_a_write(&ring);
    virtio_set(device, VIRTIO_MMIO_STATUS, 0);
    print("\"block\",\"name\":\"");
    print(serial);
    print(read_only ? "\",\"read_only\":true" : "\",\"read_only\":false");
}

static void describe(uint64_t device)
{
    uint32_t id = virtio_get(device, VIRTIO_MMIO_DEVICE_ID);
    print("{\"kind\":");
    switch (id) {
    case VIRTIO_ID_BLOCK:
        describe_disk(device);
        break;
    case VIRTIO_ID_VSOCK:
        print("\"vsock\",\"host_ports\":[");
        print_number(VSOCK_CONTROL_PORT); /* this report travels over it */
        vsock_scan(VSOCK_HOST_CID, 0, SCANNED_PORTS, 1, print_port);
        print("]");
        break;
    case VIRTIO_ID_CONSOLE:
        print("\"console\"");
        break;
    case VIRTIO_ID_RNG:
        print("\"rng\"");
        break;
    case VIRTIO_ID_BALLOON:
        print("\"balloon\"");
        break;
    case VIRTIO_ID_FS:
        print("\"fs\"");
        break;
    case VIRTIO_ID_NET:
        print("\"net\"");
        break;
    default:
        print_number(id);
    }
    print("}");
}

static void print_undeclared(const char *name)
{
    print(separator);
    print("\"");
    print(name);
    print("\"");
    separator = ",";
}

static void probe(uint64_t address)
{
    if (virtio_get(address, 0) == UINT32_MAX)
        return;
    for (unsigned i = 0; virtio_listed(i); i++)
        if (virtio_listed(i) == address)
            return;
    print(separator);
    print("{\"address\":");
    print_number(address);
    if (virtio_get(address, VIRTIO_MMIO_MAGIC_VALUE) == VIRTIO_MAGIC) {
        print(",\"virtio_id\":");
        print_number(virtio_get(address, VIRTIO_MMIO_DEVICE_ID));
    }
    print("}");
    separator = ",";
}

static unsigned count_cpus(void)
{
    unsigned count = 0;
    int cpu;
    fdt_for_each_subnode (cpu, platform_device_tree, fdt_path_offset(platform_device_tree, "/cpus"))
        count++;
    return count;
}

int program_run(const char *word)
{
    print("{\"cpus\":");
    print_number(count_cpus());
    print(",\"memory\":");
    print_number(platform_memory_size);
    print(",\"devices\":[");
    for (unsigned i = 0; virtio_listed(i); i++) {
        print(i ? "," : "");
        describe(virtio_listed(i));
    }
    print("],\"undeclared\":[");
    for (uint64_t i = 1; i < WINDOWS_NEAR; i++)
        probe(virtio_listed(0) + i * WINDOW);
    for (uint64_t address = platform_devices_start; address < platform_devices_end;
         address += FAR_STEP)
        probe(address);
    platform_probe_legacy(print_undeclared);
    print("]}\n");
    return 0;
}

/* It makes no files: every output is an empty tree. */
void program_pack(void)
{
    print_u32(0);
}
