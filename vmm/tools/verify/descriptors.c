/* Sorts a thread's descriptors into kinds, and holds each kind to what its process needs. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "lib/base/architecture.h"
#include "lib/base/path.h"
#include "tools/verify/checks.h"
#include "tools/verify/jails.h"
#include "tools/verify/machine.h"

enum kind {
    NOTHING,
    UNIX_SOCKET,
    PIPE,
    EVENT,
    POLLER,
    VM,
    VCPU,
    GIC,
    RING,
    DISK,
    SHARED,
    KIND_COUNT
};

static const char *const kind_names[] = {
    [NOTHING] = "/dev/null",
    [UNIX_SOCKET] = "Unix socket",
    [PIPE] = "pipe",
    [EVENT] = "eventfd",
    [POLLER] = "epoll",
    [VM] = "VM",
    [VCPU] = "vCPU",
    [RING] = "io_uring",
    [DISK] = "disk",
    [GIC] = "GIC",
    [SHARED] = "folder of shares",
};

static size_t count_files(int fd)
{
    AUTO_MOSAIC struct mosaic mosaic = {0};
    return mosaic_open(&mosaic, fd) ? mosaic.file_count : 1;
}

static void set_allowances(const struct process *process, unsigned most[KIND_COUNT])
{
    const struct policy *policy = sandbox_plan(process->sandbox)->policy;
    most[NOTHING] = 3;
    switch (process->role) {
    case ROLE_MONITOR:
        /* Control, vsock, the wire, and the way to cordon-share. */
        most[UNIX_SOCKET] = 2U + declares_network(policy) + (policy->share_count > 0);
        most[PIPE] = 2; /* the console, a saved machine */
        most[VM] = 1;
        most[VCPU] = policy->cpus;
        most[GIC] = ARCHITECTURE_HAS_GIC;
        most[DISK] = most[RING] = 2U + declares_input_disk(policy);
        most[EVENT] = 2 * (2 + most[DISK] + most[UNIX_SOCKET]); /* two for each device */
        most[DISK] += (unsigned)count_files(sandbox_plan(process->sandbox)->image.fd) - 1;
        if (declares_input_disk(policy))
            most[DISK] += (unsigned)count_files(sandbox_plan(process->sandbox)->input_disk) - 1;
        most[DISK] += policy->modules != NULL; /* they follow the image on its device */
        break;
    case ROLE_PACKETS:
        most[UNIX_SOCKET] = 2U + (policy->network.rule_count > 0); /* control, the wire, dial */
        most[POLLER] = 1;
        break;
    case ROLE_SHARE:
        most[UNIX_SOCKET] = 2; /* control, the monitor */
        most[SHARED] = 1 + (unsigned)policy->share_count;
        break;
    case ROLE_DIAL:
        most[UNIX_SOCKET] = 2; /* control, the packet half */
        most[POLLER] = 2;
        break;
    }
}

static bool is_file(const struct stat *status, int fd)
{
    struct stat other;
    return fstat(fd, &other) == 0 && other.st_dev == status->st_dev &&
           other.st_ino == status->st_ino;
}

static enum kind kind_of_unnamed(const char *target)
{
    static const char *const starts[KIND_COUNT] = {[PIPE] = "pipe:[",
                                                   [EVENT] = "anon_inode:[eventfd]",
                                                   [VM] = "anon_inode:kvm-vm",
                                                   [POLLER] = "anon_inode:[eventpoll]",
                                                   [RING] = "anon_inode:[io_uring]",
                                                   [VCPU] = "anon_inode:kvm-vcpu:",
                                                   [GIC] = "anon_inode:kvm-arm-vgic-v3"};
    enum kind kind = 0;
    while (kind < KIND_COUNT &&
           !(starts[kind] && strncmp(target, starts[kind], strlen(starts[kind])) == 0))
        kind++;
    return kind;
}

/* Counts it, or names it among the strangers. */
static bool is_piece_of(const struct stat *status, int fd)
{
    AUTO_MOSAIC struct mosaic mosaic = {0};
    bool is_piece = false;
    for (size_t i = 0, count = mosaic_open(&mosaic, fd) ? mosaic.file_count : 0; i < count; i++)
        is_piece |= is_file(status, mosaic.files[i]);
    return is_piece;
}

static bool sort_one(const struct look *look, const char *number, unsigned counts[KIND_COUNT],
                     struct string_list *strangers)
{
    const struct sandbox *sandbox = look->process->sandbox;
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d/fd/%s", look->thread, number);
    AUTO_FREE char *details = path_join("fdinfo", number);
    AUTO_FREE char *target = read_link(AT_FDCWD, path);
    struct stat status;
    uint64_t flags;
    if (!target || stat(path, &status) < 0 ||
        !proc_number(look->thread, details, "flags", 8, &flags))
        return false;
    char protocol[32] = "";
    if (S_ISSOCK(status.st_mode) &&
        getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0)
        return false;
    bool writes = (flags & O_ACCMODE) != O_RDONLY;

    enum kind kind = kind_of_unnamed(target);
    if (strncmp(protocol, "UNIX", strlen("UNIX")) == 0)
        kind = UNIX_SOCKET;
    else if (look->process->role == ROLE_SHARE && S_ISDIR(status.st_mode) &&
             path_within(target, SHARES_FOLDER))
        kind = SHARED;
    else if (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3))
        kind = NOTHING;
    else if (is_file(&status, sandbox_life(sandbox)->scratch_disk) ||
             (!writes && (is_piece_of(&status, sandbox_plan(sandbox)->image.fd) ||
                          is_piece_of(&status, sandbox_plan(sandbox)->input_disk) ||
                          is_file(&status, sandbox_plan(sandbox)->kernel.modules))))
        kind = DISK;

    if (kind < KIND_COUNT)
        counts[kind]++;
    else if (protocol[0])
        list_add_format(strangers, "a %s socket", protocol);
    else
        list_add_format(strangers, "%s for %s", target, writes ? "writing" : "reading");
    return true;
}

static void describe(const unsigned counts[KIND_COUNT], struct string_list *words)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (counts[kind] > 0)
            list_add_format(words, "%u %s", counts[kind], kind_names[kind]);
}

enum sight look_at_descriptors(struct look *look)
{
    AUTO_STRINGS struct string_list numbers = {0};
    AUTO_STRINGS struct string_list found = {0};
    AUTO_STRINGS struct string_list declared = {0};
    unsigned counts[KIND_COUNT] = {0}, most[KIND_COUNT] = {0};
    if (!list_path(look->thread, "fd", &numbers))
        return SIGHT_HIDDEN;
    for (size_t i = 0; i < numbers.count; i++)
        if (!sort_one(look, numbers.items[i], counts, &found))
            return SIGHT_HIDDEN;

    set_allowances(look->process, most);
    bool within = found.count == 0;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        within &= counts[kind] <= most[kind];
    describe(counts, &found);
    describe(most, &declared);
    AUTO_FREE char *found_text = list_text(&found);
    AUTO_FREE char *declared_text = list_text(&declared);
    error_set(&look->found, "%s", found_text);
    error_set(&look->declared, "at most %s", declared_text);
    return within ? SIGHT_AS_DECLARED : SIGHT_DIFFERENT;
}
