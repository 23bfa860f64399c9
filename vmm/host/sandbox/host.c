#include "host/sandbox/host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/places.h"

#ifdef __x86_64__
#include <cpuid.h>

#define TURN_KVM_ON "turn on hardware virtualisation and load kvm_intel or kvm_amd"

static enum host_kind kind_by_cpu(void)
{
    unsigned leaf, name[3], unused;
    __cpuid(1, leaf, unused, name[0], unused);
    if (!(name[0] & 1U << 31))
        return HOST_HARDWARE;
    __cpuid(0x40000000, leaf, name[0], name[1], name[2]);
    return memcmp(name, "TCGTCGTCGTCG", sizeof name) == 0 ? HOST_EMULATED : HOST_NESTED;
}
#else
#define TURN_KVM_ON "use a kernel with KVM, and firmware that starts it at EL2"

static bool file_has(const char *path, const char *word)
{
    enum { TEXT_MAX = 4096 };
    AUTO_BUFFER struct buffer text = {0};
    return read_file(AT_FDCWD, path, TEXT_MAX, &text) && strstr(buffer_text(&text), word);
}

/* An arm64 CPU does not say whether it is in a VM, so this goes by what its firmware calls the
 * machine. The CPU's maker is 0 for software. */
static enum host_kind kind_by_cpu(void)
{
    static const char product[] = "/sys/class/dmi/id/product_name";
    if (file_has("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x0000000000"))
        return HOST_EMULATED;
    bool is_virtual = file_has("/sys/firmware/devicetree/base/compatible", "dummy-virt") ||
                      file_has(product, "Virtual") || file_has(product, "Compute Engine");
    return is_virtual ? HOST_NESTED : HOST_HARDWARE;
}
#endif

#define OR_EMULATE "or, for development and CI, add --emulate to run in an emulated host"

static enum host_kind find_kind(void)
{
    /* Only a module that was loaded has an initstate, and KVM lets just one vendor's load. */
    bool has_hardware_module = access("/sys/module/kvm_intel/initstate", F_OK) == 0 ||
                               access("/sys/module/kvm_amd/initstate", F_OK) == 0;
    if (access("/sys/module/kvm_pvm", F_OK) == 0 && !has_hardware_module)
        return HOST_PVM;
    return in_emulated_host() ? HOST_EMULATED : kind_by_cpu();
}

enum host_kind host_kind(void)
{
    static int known = -1;
    if (known < 0)
        known = (int)find_kind();
    return (enum host_kind)known;
}

const char *host_kind_name(enum host_kind kind)
{
    static const char *const names[] = {[HOST_HARDWARE] = "hardware",
                                        [HOST_NESTED] = "nested",
                                        [HOST_EMULATED] = "emulated",
                                        [HOST_PVM] = "pvm"};
    return names[kind];
}

static bool check_kvm(int kvm, bool has_own_kernel, struct error *error)
{
    int cause = errno;
    if (host_kind() == HOST_PVM && !has_own_kernel)
        return fail(error,
                    "this host's /dev/kvm is PVM, which has no hardware virtualisation and cannot "
                    "run a normal Linux guest; use a host with VT-x or AMD-V, " OR_EMULATE);
    errno = cause;
    if (kvm < 0 && (cause == EMFILE || cause == ENFILE || cause == ENOMEM))
        return fail_errno(error, "cannot open /dev/kvm");
    if (kvm < 0 && cause == EACCES)
        return fail(error, "you may not open /dev/kvm; join its group (usually `sudo usermod -aG "
                           "kvm $USER`, then log in again), " OR_EMULATE);
    if (kvm < 0)
        return fail(error, "this host has no usable /dev/kvm (%s); " TURN_KVM_ON ", " OR_EMULATE,
                    strerror(cause));
    if (ioctl(kvm, KVM_GET_API_VERSION, 0) != KVM_API_VERSION)
        return fail(error, "/dev/kvm does not answer as KVM; " TURN_KVM_ON ", " OR_EMULATE);
    return true;
}

int host_open_kvm(bool has_own_kernel, struct error *error)
{
    AUTO_CLOSE int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    return check_kvm(kvm, has_own_kernel, error) ? descriptor_take(&kvm) : -1;
}
