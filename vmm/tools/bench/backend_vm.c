/* QEMU, with the kernel, its arguments, the CPUs, the memory and the disks of Cordon's empty
 * policy. */
#include <inttypes.h>

#include "bench/contract.h"
#include "host/sandbox/devices.h"
#include "host/sandbox/scratch_disk.h"
#include "lib/base/architecture.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "tools/bench/backend.h"

struct machine cordons_machine(void)
{
    return machine_for_policy(&(struct policy){.cpus = VM_CPUS, .memory = VM_MEMORY}, false);
}

bool box_add_disk(struct box *box, struct launch *launch, struct error *error)
{
    if (!box->serving)
        return true;
    launch->kept = &box->disk;
    return (box->disk = scratch_disk_make(VM_DISK, error)) >= 0;
}

/* In QEMU's options, a comma is written twice. */
static char *option_text(const char *text)
{
    AUTO_BUFFER struct buffer doubled = {0};
    for (; *text; text++)
        buffer_add(&doubled, *text == ',' ? ",," : text, *text == ',' ? 2 : 1);
    return heap_string(buffer_text(&doubled));
}

static bool prepare_qemu(struct box *box, struct launch *launch, struct error *error)
{
    AUTO_FREE char *kernel = place_of_builtin("kernel/" ARCHITECTURE_KERNEL_FILE);
    AUTO_FREE char *initramfs = place_of_builtin("bench/initramfs.cpio");
    AUTO_FREE char *image_path = root_image_path(box->root);
    AUTO_FREE char *image = option_text(image_path);
    struct machine machine = cordons_machine();
    if (!launch_add_tool(launch, box->backend->program, error) || !box_add_disk(box, launch, error))
        return false;
    launch_add(launch, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
               "-machine", ARCHITECTURE_QEMU_MACHINE, "-accel", "kvm", "-cpu", "host", "-kernel",
               kernel, "-global", "virtio-mmio.force-legacy=false", "-chardev",
               "stdio,id=host,signal=off", "-smp");
    launch_add_format(launch, "%d", VM_CPUS);
    launch_add(launch, "-m");
    launch_add_format(launch, "%" PRIu64 "M", VM_MEMORY >> 20);
    launch_add(launch, "-drive");
    launch_add_format(launch, "id=image,file=%s,format=raw,if=none,readonly=on", image);
    launch_add(launch, "-device", "virtio-blk-device,drive=image", "-append");
    if (!box->serving) {
        launch_add_format(launch,
                          "%s root=/dev/vda rootfstype=squashfs init=/bin/sh -c "
                          "\"echo hello; exec reboot -nf\"",
                          machine.command_line);
        launch_add(launch, "-device", "virtio-serial-device,max_ports=1", "-device",
                   "virtconsole,chardev=host");
        return true;
    }
    launch_add_format(launch, "%s rdinit=" DRIVER " bench_task=serve%s", machine.command_line,
                      box->shares ? " bench_share=1" : "");
    launch_add(launch, "-initrd", initramfs, "-drive",
               "id=work,file=" DISK_PATH ",format=raw,if=none,cache=unsafe", "-device",
               "virtio-blk-device,drive=work", "-chardev", "file,id=log,path=/proc/self/fd/2",
               "-device", "virtio-serial-device,max_ports=2", "-device", "virtconsole,chardev=log",
               "-device", "virtserialport,chardev=host,nr=1");
    if (box->network != NETWORK_NONE)
        launch_add(launch, "-netdev", "user,id=net,ipv6=off", "-device",
                   "virtio-net-device,netdev=net");
    return !box->shares || box_start_virtiofsd(box, launch, error);
}

const struct backend qemu_backend = {
    .name = "qemu",
    .title = "QEMU microvm",
    .setup = "The microvm machine with no legacy devices, on Cordon's kernel. The image is its "
             "read-only root, with no overlay; it writes to a disk like Cordon's, with "
             "cache=unsafe. To start and exit, it runs a shell as init and has no writable disk. "
             "It is not jailed. For egress it has user networking, which like Cordon's gateway "
             "needs no root; a TAP device would be faster.",
    .program = ARCHITECTURE_QEMU,
    .source = "the package " ARCHITECTURE_QEMU_PACKAGE,
    .server = "10.0.2.2",
    .is_vm = true,
    .prepare = prepare_qemu,
};
