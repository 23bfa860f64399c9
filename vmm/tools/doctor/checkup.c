#include "tools/doctor/checkup.h"

#include <linux/io_uring.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/images/builtin.h"
#include "host/images/image.h"
#include "host/launch/caps.h"
#include "host/launch/planning.h"
#include "host/sandbox/devices.h"
#include "host/sandbox/host.h"
#include "host/sandbox/scratch_disk.h"
#include "lib/base/architecture.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/tool.h"
#include "lib/jail/cgroup_making.h"
#include "lib/jail/landlock.h"
#include "lib/policy/ceiling.h"

enum { BOOT_SECONDS_MAX = 180 };

#define CONCLUDE(status, detail, ...) (error_set(detail, __VA_ARGS__), status)

static enum check_status check_kvm(struct error *detail)
{
    AUTO_CLOSE int kvm = host_open_kvm(false, detail);
    if (kvm < 0)
        return CHECK_FAILED;
    if (host_kind() == HOST_EMULATED)
        return CONCLUDE(CHECK_NOTE, detail,
                        "on an emulated CPU: for development and CI, not for holding hostile code");
    return CONCLUDE(CHECK_OK, detail, "%s virtualisation", host_kind_name(host_kind()));
}

static enum check_status check_ceiling(struct error *detail)
{
    struct waivers waivers;
    if (!ceiling_read(CEILING_PATH, &waivers, detail))
        return CHECK_FAILED;
    if (!waivers.namespaces && !waivers.landlock)
        return CONCLUDE(CHECK_OK, detail, "no layer of the jail is waived");
    return CONCLUDE(CHECK_NOTE, detail, CEILING_PATH " waives%s%s",
                    waivers.namespaces ? " namespaces" : "", waivers.landlock ? " landlock" : "");
}

static enum check_status check_landlock(struct error *detail)
{
    struct waivers waivers;
    if (landlock_version() > 0)
        return CONCLUDE(CHECK_OK, detail, "version %d", landlock_version());
    bool waived = ceiling_read(CEILING_PATH, &waivers, detail) && waivers.landlock;
    if (waived)
        return CONCLUDE(CHECK_NOTE, detail, "missing, and waived");
    landlock_restrict(NO_RIGHTS, detail);
    return CHECK_FAILED;
}

static enum check_status check_cgroup(struct error *detail)
{
    AUTO_POLICY struct policy policy = policy_default();
    __attribute__((cleanup(cgroup_remove))) struct cgroup cgroup = NO_CGROUP;
    if (!cgroup_create(&cgroup, caps_for_policy(&policy), detail)) {
        error_prepend(detail, "no caps on host processes");
        return CHECK_NOTE;
    }
    struct caps caps = cgroup.caps;
    AUTO_FREE char *site = path_parent(cgroup.path);
    error_set(detail, "in %s: CPU %s, memory %s, threads %s", site,
              caps.cpus ? "capped" : "not capped", caps.memory ? "capped" : "not capped",
              caps.threads ? "capped" : "not capped");
    return caps.cpus && caps.memory && caps.threads ? CHECK_OK : CHECK_NOTE;
}

static enum check_status check_io_uring(struct error *detail)
{
    AUTO_CLOSE int ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    return ring >= 0
               ? CONCLUDE(CHECK_OK, detail, "disks use it")
               : CONCLUDE(CHECK_NOTE, detail, "turned off, so disks use plain reads and writes");
}

static enum check_status check_kernel(struct error *detail)
{
    __attribute__((cleanup(kernel_close))) struct kernel kernel = NO_KERNEL;
    struct digest digest;
    if (!kernel_open(&kernel, NULL, detail))
        return CHECK_FAILED;
    if (!digest_of_file(kernel.fd, &digest) || strcmp(digest.hex, kernel.digest.hex) != 0)
        return CONCLUDE(CHECK_FAILED, detail,
                        "it does not have the hash that it was built with; delete the build cache, "
                        "and run `make clean all`");
    return CONCLUDE(CHECK_OK, detail, "%s", kernel.release);
}

static enum check_status check_image(const char *name, enum check_status if_missing,
                                     struct error *detail)
{
    __attribute__((cleanup(image_close))) struct image image = NO_IMAGE;
    if (!image_open(&image, name, detail))
        return if_missing;
    return CONCLUDE(CHECK_OK, detail, "%s", image.source);
}

static enum check_status check_base_image(struct error *detail)
{
    return check_image("cordon/base", CHECK_FAILED, detail);
}

static enum check_status check_debian_image(struct error *detail)
{
    return check_image("cordon/debian", CHECK_NOTE, detail);
}

static enum check_status check_state(struct error *detail)
{
    AUTO_FREE char *state = place_of_state(detail);
    AUTO_CLOSE int disk = state ? scratch_disk_make(64 << 20, detail) : -1;
    if (disk < 0)
        return CHECK_FAILED;
    if (make_folders(state, 0700) && access(state, W_OK) == 0)
        return CONCLUDE(CHECK_OK, detail, "%s", state);
    return CONCLUDE(CHECK_FAILED, detail,
                    "cannot write to %s; set CORDON_HOME to a folder that you can write to", state);
}

/* Runs `true` under the empty policy, with a built-in program as the kernel if one is named. A
 * sandbox's own time limit has no hold on a host that fails before that begins, so this has
 * another. */
static bool trial(const char *kernel, struct buffer *output, struct error *error)
{
    AUTO_POLICY struct policy policy = policy_default();
    AUTO_CLOSE int capture = memfd_create("output", MFD_CLOEXEC);
    AUTO_CLOSE int result_file = memfd_create("result", MFD_CLOEXEC);
    policy.kernel = kernel ? place_of_builtin(kernel) : NULL;
    policy.time_limit = 60 * SECOND;
    if (!ceiling_fit(CEILING_PATH, &policy, error))
        return false;
    pid_t child = capture < 0 || result_file < 0 ? -1 : fork();
    if (child < 0)
        return fail_errno(error, "cannot start it");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(capture, STDOUT_FILENO);
        descriptor_release(STDERR_FILENO);
        launch_run(&policy, &(struct start_options){.labels = {(char *[]){"purpose=doctor"}, 1}},
                   &(struct command_options){.arguments = {(char *[]){"true"}, 1}}, result_file);
    }
    AUTO_CLOSE int process = process_open(child);
    poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, BOOT_SECONDS_MAX * 1000);
    int status = child_end(&child);
    json_auto_t *result =
        lseek(result_file, 0, SEEK_SET) == 0 ? json_loadfd(result_file, 0, NULL) : NULL;
    if (!result)
        return fail(error,
                    "it did not end within %d seconds, or was killed; see what `dmesg` says of KVM",
                    BOOT_SECONDS_MAX);
    if (status != 0)
        return fail(error, "%s",
                    json_string_value(json_object_get(result, "reason"))
                        ?: "the trial command failed");
    return (lseek(capture, 0, SEEK_SET) == 0 && read_to_end(capture, FRAME_DATA_MAX, output)) ||
           fail_errno(error, "cannot read the trial's output");
}

static enum check_status check_inventory(struct error *detail)
{
    AUTO_BUFFER struct buffer output = {0};
    if (!trial("firmware/inventory.elf", &output, detail))
        return CHECK_FAILED;
    AUTO_POLICY struct policy policy = policy_default();
    struct machine machine = machine_for_policy(&policy, false);
    json_auto_t *declared = machine_devices_json(&machine);
    json_auto_t *found = json_loads(buffer_text(&output), 0, NULL);
    json_auto_t *none = json_array();
    if (!json_equal(json_object_get(found, "devices"), declared) ||
        !json_equal(json_object_get(found, "undeclared"), none))
        return CONCLUDE(CHECK_FAILED, detail, "the machine is not the one declared: %s",
                        buffer_text(&output));
    error_set(detail, "in the jail, and exactly as declared:");
    for (uint32_t i = 0; i < machine.device_count; i++)
        error_append(detail, " %s", device_kind_name(machine.devices[i].kind));
    return CHECK_OK;
}

static enum check_status check_linux(struct error *detail)
{
    AUTO_BUFFER struct buffer output = {0};
    return trial(NULL, &output, detail)
               ? CONCLUDE(CHECK_OK, detail, "a guest booted and ran a command")
               : CHECK_FAILED;
}

static enum check_status check_emulator(struct error *detail)
{
    AUTO_FREE char *qemu = tool_find(ARCHITECTURE_QEMU);
    AUTO_FREE char *sharer = tool_find("virtiofsd");
    AUTO_FREE char *initramfs = place_of_builtin("emulated-host/initramfs.cpio");
    if (qemu && sharer && access(initramfs, R_OK) == 0)
        return CONCLUDE(CHECK_OK, detail, "--emulate is available");
    return CONCLUDE(CHECK_NOTE, detail, "--emulate is not available; run `make setup all`");
}

static const struct {
    const char *name;
    enum check_status (*run)(struct error *detail);
    bool boots;
} checks[] = {
    {"kvm", check_kvm, false},
    {"ceiling", check_ceiling, false},
    {"landlock", check_landlock, false},
    {"cgroup", check_cgroup, false},
    {"io_uring", check_io_uring, false},
    {"kernel", check_kernel, false},
    {"cordon/base", check_base_image, false},
    {"cordon/debian", check_debian_image, false},
    {"state", check_state, false},
    {"emulated host", check_emulator, false},
    {"devices", check_inventory, true},
    {"linux", check_linux, true},
};

void checkup_run(struct checkup *checkup, bool may_boot)
{
    _Static_assert(COUNT_OF(checks) <= COUNT_OF(checkup->findings), "each check has a finding");
    checkup->ready = true;
    for (checkup->count = 0; checkup->count < COUNT_OF(checks); checkup->count++) {
        struct finding *finding = &checkup->findings[checkup->count];
        finding->name = checks[checkup->count].name;
        if (checks[checkup->count].boots && !(checkup->ready && may_boot))
            finding->status = CONCLUDE(CHECK_SKIPPED, &finding->detail, "%s",
                                       may_boot ? "needs the checks above" : "needs a boot");
        else
            finding->status = checks[checkup->count].run(&finding->detail);
        checkup->ready &= finding->status != CHECK_FAILED;
    }
}
