/* The least that makes a peer's VM run the work: the image as a read-only root, the writable disk
 * on the work folder, and a channel to the host. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <unistd.h>

/* This one needs sys/socket.h before it. */
#include <linux/vm_sockets.h>

#include "bench/contract.h"
#include "bench/driver.h"
#include "init/serial_port.h"
#include "init/system.h"
#include "lib/base/descriptor.h"

#define ROOT "/sandbox"

static int dial_host(void)
{
    struct sockaddr_vm host = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_HOST, .svm_port = DRIVER_VSOCK_PORT};
    AUTO_CLOSE int stream = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* So that the last words arrive before the machine ends. */
    setsockopt(stream, SOL_SOCKET, SO_LINGER, &(struct linger){1, 10}, sizeof(struct linger));
    return connect(stream, (struct sockaddr *)&host, sizeof host) < 0 ? -1
                                                                      : descriptor_take(&stream);
}

/* The fixed addresses of QEMU's user networking, in 10.0.2.0/24. */
static bool raise_network(struct error *error)
{
    enum { SUBNET = 0x0a000200, OWN = 15, ROUTER = 2, RESOLVER = 3 };
    return access("/sys/class/net/eth0", F_OK) < 0 ||
           system_raise_ethernet(SUBNET + OWN, 0xffffff00, SUBNET + ROUTER, SUBNET + RESOLVER,
                                 error);
}

bool machine_open_channel(struct error *error)
{
    AUTO_CLOSE int channel = getenv("bench_vsock") ? dial_host() : serial_port_open();
    return (dup2(channel, STDIN_FILENO) >= 0 && dup2(channel, STDOUT_FILENO) >= 0) ||
           fail(error, "there is no channel to the host");
}

bool machine_start(struct error *error)
{
    if (!system_mount("dev", "/dev", "devtmpfs", 0, NULL, error) ||
        !system_mount("/dev/vda", ROOT, "squashfs", MS_RDONLY, NULL, error))
        return false;
    if (access("/dev/vdb", F_OK) == 0 &&
        (!system_mount("sys", "/sys", "sysfs", 0, NULL, error) || !raise_network(error) ||
         !system_mount("/dev/vdb", ROOT WORK_FOLDER, "ext4", MS_NOATIME,
                       "noinit_itable,no_prefetch_block_bitmaps,noblock_validity", error) ||
         !system_mount(KIT_FOLDER, ROOT KIT_FOLDER, NULL, MS_BIND, NULL, error) ||
         !system_mount("/dev", ROOT "/dev", NULL, MS_BIND, NULL, error) ||
         !system_mount("proc", ROOT "/proc", "proc", 0, NULL, error)))
        return false;
    if (getenv("bench_share") &&
        !system_mount("work", ROOT WORK_FOLDER, "virtiofs", 0, NULL, error))
        return false;
    reserve_standard_descriptors();
    if (!machine_open_channel(error))
        return false;
    return (chroot(ROOT) == 0 && chdir("/") == 0) || fail_errno(error, "cannot enter the image");
}

_Noreturn void machine_end(void)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    reboot(RB_AUTOBOOT);
    _exit(1);
}
