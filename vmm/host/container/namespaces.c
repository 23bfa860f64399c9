#include "host/container/namespaces.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/container/config.h"
#include "lib/base/descriptor.h"

#define OWN_NETWORK "/proc/self/ns/net"

static const struct {
    const char *type;
    bool must_be_own;
    bool pod_shares;
} types[] = {
    {"pid", true, true},    {"ipc", true, true},      {"uts", true, true},
    {"mount", true, false}, {"network", false, true}, {"cgroup", false, true},
    {"time", false, false},
};

bool is_real_root(void)
{
    AUTO_BUFFER struct buffer map = {0};
    return geteuid() == 0 && (!read_file(AT_FDCWD, "/proc/self/uid_map", 4096, &map) ||
                              strstr(buffer_text(&map), " 4294967295"));
}

static const json_t *find(const json_t *config, const char *type)
{
    CONFIG_EACH(namespace, config, "linux.namespaces")
    {
        if (strcmp(config_text(namespace, "type"), type) == 0)
            return namespace;
    }
    return NULL;
}

static bool check_listed(const json_t *config, const json_t *namespace, const char *pod,
                         struct error *error)
{
    const char *type = config_text(namespace, "type");
    size_t i = 0;
    while (i < COUNT_OF(types) && strcmp(types[i].type, type) != 0)
        i++;
    if (i == COUNT_OF(types))
        return fail(error, "a %s namespace is refused: a sandbox has none; leave it out", type);
    if (find(config, type) != namespace)
        return fail(error, "`linux.namespaces` has %s twice; remove one", type);
    return !*config_text(namespace, "path") || strcmp(type, "network") == 0 ||
           (pod && types[i].pod_shares) ||
           fail(error,
                "joining the %s namespace %s is refused: the container has a kernel of its own; "
                "give it its own namespace",
                type, config_text(namespace, "path"));
}

bool namespaces_check(const json_t *config, const char *pod, struct error *error)
{
    CONFIG_EACH(namespace, config, "linux.namespaces")
    {
        if (!check_listed(config, namespace, pod, error))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        /* A pod on the host's network has the host's name with it, unasked. */
        bool implied = strcmp(types[i].type, "uts") == 0 && !find(config, "network");
        if (types[i].must_be_own && !implied && !find(config, types[i].type))
            return fail(error,
                        "the host's %s namespace is refused: the container has a kernel of its "
                        "own; give it its own namespace",
                        types[i].type);
    }
    return true;
}

static bool make_network(int *fd, struct error *error)
{
    AUTO_CLOSE int before = open(OWN_NETWORK, O_RDONLY | O_CLOEXEC);
    if (unshare(CLONE_NEWNET) < 0 || (*fd = open(OWN_NETWORK, O_RDONLY | O_CLOEXEC)) < 0) {
        error_set_errno(error, "cannot make a network namespace");
        return fail_remedy(error, "run as root, or under a rootless engine");
    }
    AUTO_CLOSE int any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ioctl(any, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
    /* Under a rootless engine there is no way back, and nothing that needs one. */
    setns(before, CLONE_NEWNET);
    return true;
}

bool namespaces_open_network(const json_t *config, int *fd, struct error *error)
{
    const json_t *namespace = find(config, "network");
    const char *path = config_text(namespace, "path");
    if (!*path)
        return !namespace || make_network(fd, error);
    *fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return (*fd >= 0 && ioctl(*fd, NS_GET_NSTYPE) == CLONE_NEWNET) ||
           fail(error, "%s is not a network namespace; give one that is, or no path", path);
}
