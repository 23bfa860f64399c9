#include "lib/base/meeting.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"

static bool check_private(int folder, const char *path, struct error *error)
{
    struct stat status;
    if (folder < 0 || fstat(folder, &status) < 0) {
        error_set_errno(error, "cannot use %s", path);
        return fail_remedy(error, "set CORDON_HOME to a folder that you can write to");
    }
    if (status.st_uid != geteuid() || status.st_mode & 077)
        return fail(error, "%s is not yours alone; remove it, or set CORDON_HOME to another folder",
                    path);
    return true;
}

int private_folder_open(const char *path, struct error *error)
{
    AUTO_CLOSE int folder =
        make_folders(path, 0700) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    return check_private(folder, path, error) ? descriptor_take(&folder) : -1;
}

int folder_lock(int folder, int operation)
{
    AUTO_CLOSE int lock = openat(folder, ".", O_RDONLY | O_CLOEXEC);
    return lock >= 0 && flock(lock, operation) == 0 ? descriptor_take(&lock) : -1;
}

/* By way of the descriptor, the folder's own path may be longer than a socket's can be. */
static struct sockaddr_un address_of(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    return address;
}

int socket_listen_in(int folder, const char *name)
{
    struct sockaddr_un address = address_of(folder, name);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    unlinkat(folder, name, 0);
    return fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                   listen(fd, SOMAXCONN) == 0
               ? descriptor_take(&fd)
               : -1;
}

int socket_connect_in(int folder, const char *name)
{
    struct sockaddr_un address = address_of(folder, name);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0
               ? descriptor_take(&fd)
               : -1;
}

int socket_listen_on_loopback(uint16_t *port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0)
        return -1;
    *port = ntohs(address.sin_port);
    return descriptor_take(&fd);
}
