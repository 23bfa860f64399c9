/* cordon-kernel looks into a user's kernel and its modules, from inside a jail. */
#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "jailed/kernel/format.h"
#include "jailed/kernel/needs.h"
#include "jailed/kernel/tree.h"
#include "lib/base/descriptor.h"
#include "lib/jail/jail.h"

#ifdef __aarch64__
#define GUEST_MACHINE EM_AARCH64
#else
#define GUEST_MACHINE EM_X86_64
#endif

#define MEMORY_MAX (4 * KERNEL_SIZE_MAX)

static bool map_file(int fd, struct cursor *content, struct error *error)
{
    off_t size = lseek(fd, 0, SEEK_END);
    void *bytes = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    *content = cursor_over(bytes, (size_t)size);
    return (size >= 0 && bytes != MAP_FAILED) || fail_errno(error, "cannot read it");
}

static bool borrow(uint32_t index, struct buffer *content, struct error *error)
{
    AUTO_CLOSE int file = -1;
    struct kernel_message request = {.kind = KERNEL_BORROW, .file = index};
    if (!write_all(HELPER_FD_CONTROL, &request, sizeof request) || (file = helper_take_loan()) < 0)
        return fail(error, "too many files are open; raise `ulimit -n`");
    return read_to_end(file, KERNEL_SIZE_MAX, content) ||
           fail_errno(error, "cannot read one of its modules");
}

static bool take_modules(struct cursor code, struct kernel_facts *facts, struct error *error)
{
    AUTO_STRINGS struct string_list paths = {0};
    __attribute__((cleanup(catalog_free))) struct catalog catalog = {0};
    struct load_order order = {0};
    struct cursor listing;
    uint64_t size;
    if (!map_file(KERNEL_FD_LISTING, &listing, error))
        return false;
    cursor_strings(&listing, &paths);
    return tree_write_disk(KERNEL_FD_MODULES, &(struct tree_source){&paths, borrow}, facts->release,
                           &catalog, &size, error) &&
           needs_check_drivers(code, &catalog, &order, facts, error) &&
           tree_extend_initramfs(KERNEL_FD_INITRAMFS, KERNEL_FD_MODULES, size, &catalog, &order,
                                 error);
}

static bool examine(const struct kernel_job *job, struct kernel_facts *facts, struct error *error)
{
    AUTO_KERNEL_FILE struct kernel_file kernel = {0};
    struct cursor file;
    if (!map_file(KERNEL_FD_SOURCE, &file, error) ||
        !kernel_file_read(&kernel, file, GUEST_MACHINE, KERNEL_SIZE_MAX, facts, error))
        return false;
    if (facts->is_unpacked &&
        !write_all(KERNEL_FD_UNPACKED, kernel.bootable.bytes, kernel.bootable.left))
        return fail_errno(error, "cannot write it in the cache");
    if (!*facts->release)
        return !job->has_modules || fail(error, "it is not Linux; remove `modules`");
    if (!needs_check_core(kernel.code, GUEST_MACHINE, facts, error))
        return false;
    return job->has_modules
               ? take_modules(kernel.code, facts, error)
               : needs_check_drivers(kernel.code, NULL, &(struct load_order){0}, facts, error);
}

static void lower_limit(__rlimit_resource_t resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur > most)
        setrlimit(resource, &(struct rlimit){most, most});
}

int main(void)
{
    static struct kernel_message report;
    struct kernel_job job;
    struct waivers waivers;
    lower_limit(RLIMIT_AS, MEMORY_MAX);
    lower_limit(RLIMIT_FSIZE, MODULES_DISK_MAX);
    bool done = helper_receive_job(&job, sizeof job, &waivers, &report.error) &&
                jail_enter(waivers, NO_RIGHTS, &report.error) &&
                jail_seal(&kernel_filter, &report.error) &&
                examine(&job, &report.facts, &report.error);
    report.kind = done ? KERNEL_DONE : KERNEL_FAILED;
    _exit(write_all(HELPER_FD_CONTROL, &report, sizeof report) ? 0 : 1);
}
