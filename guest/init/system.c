#include "init/system.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <net/route.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { NO_PROGRAMS = MS_NOSUID | MS_NODEV | MS_NOEXEC };

static const struct {
    const char *target;
    const char *type;
    unsigned long flags;
    const char *options;
} kernel_folders[] = {
    {"/dev", "devtmpfs", MS_NOSUID, "mode=0755"},
    {"/proc", "proc", NO_PROGRAMS, NULL},
    {"/sys", "sysfs", NO_PROGRAMS, NULL},
    {"/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=0620,ptmxmode=0666"},
    {"/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777"},
    {"/dev/mqueue", "mqueue", NO_PROGRAMS, NULL},
    {"/sys/fs/cgroup", "cgroup2", NO_PROGRAMS, NULL},
};

static const char *const descriptor_links[][2] = {
    {"/proc/self/fd", "/dev/fd"},
    {"/proc/self/fd/0", "/dev/stdin"},
    {"/proc/self/fd/1", "/dev/stdout"},
    {"/proc/self/fd/2", "/dev/stderr"},
};

bool system_mount(const char *source, const char *target, const char *type, unsigned long flags,
                  const char *options, struct error *error)
{
    if (!make_folders(target, 0755) || mount(source, target, type, flags, options) < 0)
        return fail_errno(error, "cannot mount %s on %s", source, target);
    return true;
}

/* A link that leads nowhere yet, as an image's /etc/resolv.conf may, gets its target made. */
static bool make_place(const char *path, bool is_folder, int links_left)
{
    if (access(path, F_OK) == 0)
        return true;
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *link = read_link(AT_FDCWD, path);
    AUTO_FREE char *target = link ? path_join(parent, link) : NULL;
    errno = ELOOP;
    if (target)
        return links_left > 0 && make_place(target, is_folder, links_left - 1);
    return make_place(parent, true, links_left) &&
           (is_folder ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0)) == 0;
}

bool system_make_place(const char *path, bool is_folder)
{
    enum { LINKS_MAX = 40 };
    return make_place(path, is_folder, LINKS_MAX);
}

bool system_attach(int tree, const char *path)
{
    struct stat status;
    return fstat(tree, &status) == 0 && system_make_place(path, S_ISDIR(status.st_mode)) &&
           tree_move(tree, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) ==
               0;
}

bool system_link_descriptors(void)
{
    for (size_t i = 0; i < COUNT_OF(descriptor_links); i++)
        if (symlink(descriptor_links[i][0], descriptor_links[i][1]) < 0)
            return false;
    return true;
}

bool system_mount_kernel_folders(struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(kernel_folders); i++)
        if (!system_mount(kernel_folders[i].type, kernel_folders[i].target, kernel_folders[i].type,
                          kernel_folders[i].flags, kernel_folders[i].options, error))
            return false;
    if (!system_link_descriptors())
        return fail_errno(error, "cannot make the links in /dev");
    reserve_standard_descriptors();
    return true;
}

bool system_switch_root(const char *root, struct error *error)
{
    static const char *const moved[] = {"/dev", "/proc", "/sys"};
    for (size_t i = 0; i < COUNT_OF(moved); i++) {
        AUTO_FREE char *target = heap_format("%s%s", root, moved[i]);
        if (!system_mount(moved[i], target, NULL, MS_MOVE, NULL, error))
            return false;
    }
    if (chdir(root) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 ||
        chdir("/") < 0)
        return fail_errno(error, "cannot switch to the new root");
    return true;
}

bool system_raise_loopback(struct error *error)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    return (fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0) ||
           fail_errno(error, "cannot bring up loopback");
}

bool system_write_file(const char *path, const char *text, struct error *error)
{
    AUTO_FREE char *folder = path_parent(path);
    unlink(path);
    AUTO_CLOSE int file = make_folders(folder, 0755)
                              ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644)
                              : -1;
    return (file >= 0 && write_all(file, text, strlen(text))) ||
           fail_errno(error, "cannot write %s in the guest", path);
}

static struct sockaddr address_of(uint32_t number)
{
    struct sockaddr address = {0};
    struct sockaddr_in inet = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(number)};
    memcpy(&address, &inet, sizeof inet);
    return address;
}

static struct ifreq request_about(size_t place)
{
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, place ? "eth0:%u" : "eth0", (uint8_t)place);
    return request;
}

bool system_add_address(size_t place, uint32_t address, uint32_t mask, struct error *error)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq own = request_about(place), subnet = own;
    own.ifr_addr = address_of(address);
    subnet.ifr_netmask = address_of(mask);
    return (ioctl(fd, SIOCSIFADDR, &own) == 0 && ioctl(fd, SIOCSIFNETMASK, &subnet) == 0) ||
           fail_errno(error, "cannot give eth0 the address %s", ipv4_text(address).text);
}

void system_remove_address(size_t place)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq down = request_about(place);
    ioctl(fd, SIOCSIFFLAGS, &down);
}

bool system_route_through(uint32_t router, struct error *error)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq up = {.ifr_name = "eth0", .ifr_flags = IFF_UP | IFF_MULTICAST};
    struct rtentry route = {.rt_dst = address_of(0),
                            .rt_genmask = address_of(0),
                            .rt_gateway = address_of(router),
                            .rt_flags = RTF_UP | RTF_GATEWAY};
    return (ioctl(fd, SIOCSIFFLAGS, &up) == 0 &&
            (ioctl(fd, SIOCADDRT, &route) == 0 || errno == EEXIST)) ||
           fail_errno(error, "cannot bring up eth0");
}

bool system_use_resolver(uint32_t resolver, struct error *error)
{
    AUTO_FREE char *settings = heap_format("nameserver %s\n", ipv4_text(resolver).text);
    return system_write_file("/etc/resolv.conf", settings, error);
}

bool system_raise_ethernet(uint32_t address, uint32_t mask, uint32_t router, uint32_t resolver,
                           struct error *error)
{
    return system_add_address(0, address, mask, error) && system_route_through(router, error) &&
           system_use_resolver(resolver, error);
}

void system_give_up(const struct error *error)
{
    AUTO_FREE char *line = heap_format("<2>cordon-init: %s\n", error->message);
    write_setting(AT_FDCWD, "/dev/kmsg", line);
    reboot(RB_AUTOBOOT);
    _exit(1);
}
