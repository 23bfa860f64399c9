#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>
#include <unistd.h>

/* This one needs sys/socket.h before it. */
#include <linux/vm_sockets.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/wire.h"
#include "survey/survey.h"

enum { TEXT_MAX = 1 << 16, LOW_PORTS = 64, VSOCK_SECONDS = 60 };

/* An image could have put files of its own where the kernel's are looked for. */
static int open_kernel_file(const char *path, struct error *error)
{
    struct statfs system;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstatfs(fd, &system) < 0)
        error_set_errno(error, "cannot open %s", path);
    else if (system.f_type != SYSFS_MAGIC && system.f_type != PROC_SUPER_MAGIC)
        error_set(error, "%s is not the kernel's", path);
    else
        return descriptor_take(&fd);
    return -1;
}

static void print_attribute(int folder, const char *entry, const char *name)
{
    AUTO_FREE char *path = path_join(entry, name);
    AUTO_BUFFER struct buffer text = {0};
    const char *value = read_file(folder, path, TEXT_MAX, &text) ? buffer_text(&text) : "?";
    printf(" %.*s", (int)strcspn(value, "\n"), value);
}

/* A line for each entry: these attributes of it or, with none, its name. */
static bool list(const char *key, const char *path, const char *const *attributes,
                 struct error *error)
{
    AUTO_STRINGS struct string_list names = {0};
    AUTO_CLOSE int folder = open_kernel_file(path, error);
    if (folder < 0 || !(list_folder(folder, &names) || fail_errno(error, "cannot list %s", path)))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        /* Loop and RAM disks, which a kernel may make unasked, have no device behind them. */
        AUTO_FREE char *device = path_join(names.items[i], "device");
        if (attributes && faccessat(folder, device, F_OK, 0) < 0)
            continue;
        printf("%s", key);
        if (!attributes)
            printf(" %s", names.items[i]);
        for (const char *const *name = attributes; name && *name; name++)
            print_attribute(folder, names.items[i], *name);
        putchar('\n');
    }
    return true;
}

/* All that the kernel was given, and not only what it has left for programs. */
static bool measure_memory(struct error *error)
{
    AUTO_BUFFER struct buffer map = {0};
    AUTO_CLOSE int file = open_kernel_file("/proc/iomem", error);
    if (file < 0 ||
        !(read_to_end(file, TEXT_MAX, &map) || fail_errno(error, "cannot read /proc/iomem")))
        return false;
    unsigned long long total = 0;
    char *rest = buffer_text(&map);
    for (char *line; (line = strsep(&rest, "\n"));) {
        unsigned long long first = strtoull(line, &line, 16);
        unsigned long long last = *line == '-' ? strtoull(line + 1, &line, 16) : 0;
        if (strcmp(line, " : System RAM") == 0)
            total += last - first + 1;
    }
    printf("memory %llu\n", total);
    return true;
}

static bool try_vsock_port(uint32_t port, struct error *error)
{
    struct sockaddr_vm host = {AF_VSOCK, .svm_cid = VSOCK_HOST_CID, .svm_port = port};
    struct timeval patience = {.tv_sec = VSOCK_SECONDS};
    AUTO_CLOSE int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 &&
        setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &patience, sizeof patience) == 0 &&
        connect(fd, (struct sockaddr *)&host, sizeof host) == 0) {
        printf("vsock %u\n", port);
        return true;
    }
    return errno == ECONNRESET || fail_errno(error, "cannot try vsock port %u", port);
}

static bool scan_vsock(struct error *error)
{
    for (uint32_t port = 0; port < LOW_PORTS; port++)
        if (!try_vsock_port(port, error))
            return false;
    for (uint32_t port = LOW_PORTS; port != 0; port <<= 1)
        if (!try_vsock_port(port, error) || !try_vsock_port(port + 1, error))
            return false;
    return true;
}

bool survey_machine(struct error *error)
{
    printf("cpus %d\n", get_nprocs());
    return measure_memory(error) && list("interface", "/sys/class/net", NULL, error) &&
           list("virtio", "/sys/bus/virtio/devices", (const char *[]){"device", NULL}, error) &&
           list("disk", "/sys/block", (const char *[]){"ro", "size", "serial", NULL}, error) &&
           scan_vsock(error);
}
