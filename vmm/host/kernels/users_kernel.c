#include "host/kernels/users_kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "host/images/builtin.h"
#include "host/kernels/helper.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/text.h"

bool policy_has_users_kernel(const struct policy *policy)
{
    if (!policy->kernel)
        return false;
    AUTO_FREE char *firmware = place_of_builtin("firmware");
    AUTO_FREE char *folder = path_resolve(firmware);
    AUTO_FREE char *path = path_resolve(policy->kernel);
    return policy->modules || !folder || !path || !path_within(path, folder);
}

static bool open_source(int *file, const char *path, struct hasher *version, struct error *error)
{
    struct stat status;
    *file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (*file < 0 || fstat(*file, &status) < 0)
        return fail_errno(error, "cannot read the kernel %s", path);
    hasher_add_version(version, &status);
    if (!S_ISREG(status.st_mode))
        return fail(error, "the kernel %s is not a file; give a vmlinuz, a vmlinux or an Image",
                    path);
    return (uint64_t)status.st_size <= KERNEL_SIZE_MAX ||
           fail(error, "the kernel %s is larger than %s; strip its debugging information", path,
                size_text(KERNEL_SIZE_MAX).text);
}

static void add_own_versions(struct hasher *version, int initramfs)
{
    AUTO_FREE char *helper = place_of_builtin("cordon-kernel");
    struct stat status = {0};
    fstat(initramfs, &status);
    hasher_add_version(version, &status);
    stat(helper, &status);
    hasher_add_version(version, &status);
}

/* One process at a time prepares a kernel, and those that wait for it take what it has made. */
static bool obtain(struct kernel_entry *entry, const struct kernel_sources *sources,
                   struct waivers waivers, struct error *error)
{
    enum { PAUSE_MILLISECONDS = 50 };
    AUTO_CLOSE int lock = -1;
    while (!kernel_entry_open(entry)) {
        if (lock >= 0) {
            if (sources->modules->folder >= 0 && isatty(STDERR_FILENO))
                say("preparing the kernel and its modules, which is done once");
            if (!kernel_helper_run(entry, sources, waivers, error))
                return false;
            return (kernel_entry_publish(entry) && kernel_entry_open(entry)) ||
                   fail_errno(error, "cannot keep it in the cache");
        }
        lock = folder_lock(entry->folder, LOCK_EX | LOCK_NB);
        if (lock < 0 && errno != EWOULDBLOCK)
            return fail_errno(error, "cannot lock the cache");
        if (lock < 0 && poll(NULL, 0, PAUSE_MILLISECONDS) == 0 && signals_pending_stop())
            return fail(error, "interrupted");
    }
    return true;
}

static bool suits(const struct kernel_facts *facts, const struct policy *policy,
                  struct error *error)
{
    if (facts->lacks_network && network_is_declared(&policy->network))
        return fail(error, "[egress] and [link] need CONFIG_VIRTIO_NET, which it lacks; give its "
                           "`modules`, or another kernel");
    if (facts->lacks_erofs && policy->input_count + policy->tripwires.canary_count > 0)
        return fail(error, "[input] and [canary] need CONFIG_EROFS_FS, which it lacks; give "
                           "another kernel, or use `cordon cp`");
    return true;
}

bool kernel_open_for(struct kernel *kernel, const struct policy *policy, struct waivers waivers,
                     struct error *error)
{
    if (!policy_has_users_kernel(policy))
        return kernel_open(kernel, policy->kernel, error);
    AUTO_CLOSE int initramfs = initramfs_open(error);
    AUTO_CLOSE int source = -1;
    AUTO_MODULE_FILES struct module_files modules = {.folder = -1};
    AUTO_KERNEL_ENTRY struct kernel_entry entry = NO_KERNEL_ENTRY;
    struct hasher version = hasher_start();
    if (initramfs < 0 || !open_source(&source, policy->kernel, &version, error) ||
        (policy->modules && !module_files_list(&modules, policy->modules, &version, error)) ||
        !kernel_entry_find(&entry, policy->kernel, policy->modules, error))
        return false;
    add_own_versions(&version, initramfs);
    entry.version = hasher_finish(&version);
    if (!obtain(&entry, &(struct kernel_sources){source, initramfs, &modules}, waivers, error) ||
        !suits(&entry.facts, policy, error))
        return fail_within(error, "the kernel %s", policy->kernel);

    kernel->fd = descriptor_take(&entry.parts[KERNEL_BOOTABLE]);
    kernel->initramfs = descriptor_take(&entry.parts[KERNEL_INITRAMFS]);
    kernel->digest = entry.kernel_digest;
    kernel->release = *entry.facts.release ? heap_string(entry.facts.release) : NULL;
    kernel->is_users = true;
    kernel->uses_acpi = entry.facts.uses_acpi;
    memcpy(kernel->origin, entry.name, sizeof kernel->origin);
    if (policy->modules) {
        kernel->modules = descriptor_take(&entry.parts[KERNEL_MODULES]);
        kernel->modules_digest = entry.modules_digest;
    }
    return true;
}
