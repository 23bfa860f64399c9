#include "tools/emulate/qemu.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/sandbox/scratch_disk.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/tool.h"
#include "lib/policy/units.h"

#define DISK_SIZE (256 * GIB)
#define MEMORY_MAX (16 * GIB)

/* How long the emulated host may believe what it last saw of a shared file. It waits that long
 * before each command, so a command never sees a file as it was before the command was given. */
enum { QEMU_SHARER_CACHE_MS = 200, STANDALONE_SHARER_CACHE_MS = 1000 };

/* QEMU's own virtiofsd insists on being root, and on dropping supplementary groups. It can be root
 * of a user namespace, where that call is always refused: so the call is made to do nothing. */
static void pose_as_root(void)
{
    AUTO_FREE char *uid_map = heap_format("0 %u 1", geteuid());
    AUTO_FREE char *gid_map = heap_format("0 %u 1", getegid());
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setgroups, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (unshare(CLONE_NEWUSER) < 0 || !write_setting(AT_FDCWD, "/proc/self/setgroups", "deny") ||
        !write_setting(AT_FDCWD, "/proc/self/uid_map", uid_map) ||
        !write_setting(AT_FDCWD, "/proc/self/gid_map", gid_map) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(code), code}) < 0)
        perror("the emulated host needs root or user namespaces");
}

/* Returns the descriptor for QEMU, or -1. */
static int start_sharer(struct emulator *emulator, int folder, int *cache_ms, struct error *error)
{
    AUTO_FREE char *program = tool_find("virtiofsd");
    if (!program) {
        error_set(error, "virtiofsd is not installed; run `make setup`");
        return -1;
    }
    AUTO_CLOSE int listener = socket_listen_in(folder, "files");
    AUTO_CLOSE int connection = socket_connect_in(folder, "files");
    unlinkat(folder, "files", 0);

    /* Up to QEMU 7 it came with QEMU, and took other options than the program that replaced it. */
    bool with_qemu = strstr(program, "/qemu/") && access("/usr/libexec/virtiofsd", X_OK) < 0;
    AUTO_FREE char *options =
        heap_format("source=/,sandbox=chroot,cache=always,timeout=%g,log_level=warn",
                    QEMU_SHARER_CACHE_MS / 1000.0);
    char *qemu_argv[] = {program, "--fd=3", "--rlimit-nofile=0", "-o", options, NULL};
    char *standalone_argv[] = {
        program, "--fd=3", "--shared-dir=/", "--sandbox=none", "--cache=auto", "--log-level=warn",
        NULL};
    *cache_ms = with_qemu ? QEMU_SHARER_CACHE_MS : STANDALONE_SHARER_CACHE_MS;
    if (connection >= 0)
        emulator->sharer = tool_start(with_qemu ? qemu_argv : standalone_argv, STDERR_FILENO,
                                      &listener, 1, geteuid() == 0 ? NULL : pose_as_root);
    if (emulator->sharer > 0)
        return descriptor_take(&connection);
    error_set_errno(error, "cannot start %s", program);
    return -1;
}

bool emulator_check(const struct host_model *model, struct error *error)
{
    AUTO_FREE char *program = tool_find(model->qemu);
    AUTO_FREE char *kernel = host_model_file(model, "vmlinuz");
    AUTO_FREE char *initramfs = host_model_file(model, "initramfs.cpio");
    AUTO_FREE char *usr = host_model_usr(model);
    const char *remedy = usr ? "run `make arm64` in a checkout" : "run `make setup all`";
    const char *paths[] = {kernel, initramfs, usr};
    if (!program)
        return fail(error, "%s is missing; %s", model->qemu, remedy);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i] && access(paths[i], R_OK) < 0)
            return fail(error, "%s is missing; %s", paths[i], remedy);
    return !usr || !strchr(usr, '"') ||
           fail(error, "a kernel's command line cannot hold the quote in %s; move the checkout",
                usr);
}

static bool start_qemu(struct emulator *emulator, const int fds[3], int cache_ms, bool uplink,
                       struct error *error)
{
    const struct host_model *model = emulator->model;
    AUTO_FREE char *program = tool_find(model->qemu);
    AUTO_FREE char *kernel = host_model_file(model, "vmlinuz");
    AUTO_FREE char *initramfs = host_model_file(model, "initramfs.cpio");
    AUTO_FREE char *usr = host_model_usr(model);
    AUTO_FREE char *machine = heap_format("%s,memory-backend=memory", model->machine);
    uint64_t memory =
        MIN((uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 2, MEMORY_MAX) /
        MIB;
    AUTO_FREE char *memory_size = heap_format("%" PRIu64 "M", memory);
    AUTO_FREE char *memory_backend =
        heap_format("memory-backend-memfd,id=memory,share=on,size=%s", memory_size);
    /* Hardening that guards nothing here would only slow the software CPU down. But pages must be
     * cleared before they are used again: virtiofsd fills them behind QEMU's back, and only a write
     * by the CPU makes QEMU drop the code that it had translated from a page. */
    AUTO_FREE char *command_line = heap_format(
        "%s quiet panic=-1 mitigations=off nokaslr audit=0 init_on_alloc=1 cryptomgr.notests "
        "cordon_cache_ms=%d cordon_uplink=%d cordon_files=%ld cordon_usr=\"%s\"",
        model->kernel_words, cache_ms, uplink, sysconf(_SC_OPEN_MAX), usr ?: "");
    /* With more than one thread, this emulator has hung and lost guests. */
    /* clang-format off */
    char *argv[] = {
        program ?: (char *)model->qemu,
        "-nodefaults",
        "-no-user-config",
        "-no-reboot",
        "-machine", machine,
        "-accel", "tcg,thread=single",
        "-cpu", (char *)model->cpu,
        "-m", memory_size,
        "-object", memory_backend,
        "-display", "none",
        "-serial", "stdio",
        "-kernel", kernel,
        "-initrd", initramfs,
        "-append", command_line,
        "-chardev", "socket,id=files,fd=3",
        "-device", "vhost-user-fs-pci,chardev=files,tag=machine",
        "-chardev", "socket,id=agent,fd=4",
        "-device", "virtio-serial-pci,max_ports=2",
        "-device", "virtserialport,chardev=agent,nr=1",
        "-drive", "file=/proc/self/fd/5,format=raw,if=virtio,cache=unsafe,discard=unmap",
        "-nic", uplink ? "user,model=virtio-net-pci,ipv6=off" : "none",
        NULL,
    };
    /* clang-format on */
    emulator->qemu = tool_start(argv, STDERR_FILENO, fds, 3, NULL);
    return emulator->qemu > 0 || fail_errno(error, "cannot start %s", model->qemu);
}

bool emulator_start(struct emulator *emulator, int folder, bool uplink, int *agent,
                    struct error *error)
{
    int pair[2];
    int cache_ms = 0;
    if (!emulator_check(emulator->model, error))
        return false;
    AUTO_CLOSE int disk = scratch_disk_make(DISK_SIZE, error);
    AUTO_CLOSE int files = disk < 0 ? -1 : start_sharer(emulator, folder, &cache_ms, error);
    if (files < 0)
        return false;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, "cannot make a socket pair");
    *agent = pair[0];
    AUTO_CLOSE int port = pair[1];
    return start_qemu(emulator, (int[]){files, port, disk}, cache_ms, uplink, error);
}

void emulator_end(struct emulator *emulator)
{
    child_end(&emulator->qemu);
    child_end(&emulator->sharer);
}
