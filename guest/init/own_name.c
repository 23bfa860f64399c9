#include "init/own_name.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/text.h"

enum { HOSTS, HOSTNAME, FILE_COUNT };
enum { FILE_SIZE_MAX = 16 * 1024 * 1024, AS_IT_IS = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

/* The built-in images have these too, so that a start need not write them. */
static const char usual_hosts[] = "127.0.0.1\tlocalhost\n"
                                  "::1\tlocalhost ip6-localhost ip6-loopback\n"
                                  "fe00::\tip6-localnet\n"
                                  "ff00::\tip6-mcastprefix\n"
                                  "ff02::1\tip6-allnodes\n"
                                  "ff02::2\tip6-allrouters\n";

static struct file {
    const char *path;
    char *line;  /* the one that has the name */
    ino_t inode; /* 0 if the file is not ours */
} files[FILE_COUNT] = {[HOSTS] = {"/etc/hosts"}, [HOSTNAME] = {"/etc/hostname"}};

static char *line_for(size_t file, const char *name, uint32_t address)
{
    int label = (int)strcspn(name, ".");
    if (file == HOSTNAME)
        return heap_format("%s\n", name);
    return heap_format("%s\t%s%s%.*s\n", ipv4_text(address).text, name, name[label] ? " " : "",
                       name[label] ? label : 0, name);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? status : (struct stat){0};
}

static void provide(const char *path, const char *text)
{
    AUTO_BUFFER struct buffer there = {0};
    struct stat status = status_of(path);
    if (!S_ISREG(status.st_mode) || !(status.st_mode & S_IROTH) ||
        (size_t)status.st_size != strlen(text) ||
        !read_file(AT_FDCWD, path, FILE_SIZE_MAX, &there) || strcmp(buffer_text(&there), text) != 0)
        system_write_file(path, text, &(struct error){0});
}

void own_name_provide(const struct setup_request *request)
{
    const char *name = request->hostname ?: DEFAULT_HOSTNAME;
    for (size_t i = 0; i < FILE_COUNT; i++)
        files[i].line = line_for(i, name, request->named_address ?: INADDR_LOOPBACK);
    AUTO_FREE char *hosts = heap_format("%s%s", usual_hosts, files[HOSTS].line);
    /* An engine brings files of its own, or else means the image's. */
    if (request->hostname || status_of(files[HOSTS].path).st_size == 0)
        provide(files[HOSTS].path, hosts);
    if (!request->hostname)
        return;
    (void)!sethostname(name, strlen(name));
    provide(files[HOSTNAME].path, files[HOSTNAME].line);
    /* A resolver that is left from the image's build would be asked about the guest's own name. */
    if (!request->address && status_of("/etc/resolv.conf").st_size > 0)
        provide("/etc/resolv.conf", "");
    for (size_t i = 0; i < FILE_COUNT; i++)
        files[i].inode = status_of(files[i].path).st_ino;
}

void own_name_yield_to_inputs(void)
{
    for (size_t i = 0; i < FILE_COUNT; i++)
        if (status_of(files[i].path).st_ino != files[i].inode)
            files[i].inode = 0;
}

/* The root may have been made read-only since. Failing this, it is the root as it is. */
static int open_writable_root(void)
{
    int root = tree_open(AT_FDCWD, "/", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr writable = {.attr_clr = MOUNT_ATTR_RDONLY};
    tree_set(root, "", AT_EMPTY_PATH, &writable, sizeof writable);
    return root >= 0 ? root : open("/", O_PATH | O_CLOEXEC);
}

static void replace_line(const struct file *file, const char *line)
{
    AUTO_CLOSE int root = open_writable_root();
    AUTO_CLOSE int fd = openat(root, file->path + 1, O_RDWR | AS_IT_IS);
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "\n");
    AUTO_FREE char *whole = heap_format("\n%s", file->line);
    const char *found =
        read_to_end(fd, FILE_SIZE_MAX, &text) ? strstr(buffer_text(&text), whole) : NULL;
    if (!found)
        return;
    size_t offset = (size_t)(found - buffer_text(&text));
    AUTO_FREE char *rest = heap_format("%s%s", line, found + strlen(whole));
    if (write_all_at(fd, rest, strlen(rest), offset))
        (void)!ftruncate(fd, (off_t)(offset + strlen(rest)));
}

void own_name_renew(const struct setup_request *request)
{
    for (size_t i = 0; request->hostname && i < FILE_COUNT; i++) {
        char *line = line_for(i, request->hostname, request->named_address);
        bool differs = strcmp(line, files[i].line) != 0;
        if (differs && i == HOSTNAME)
            (void)!sethostname(request->hostname, strlen(request->hostname));
        if (differs && files[i].inode)
            replace_line(&files[i], line);
        free(files[i].line);
        files[i].line = line;
    }
}

/* A resolver also tries each name beneath the domain of the host name. */
static bool is_or_is_searched(const char *name, const char *own, const char *domain)
{
    size_t length = strlen(own);
    return strncasecmp(name, own, length) == 0 &&
           (!name[length] || strcasecmp(name + length, domain) == 0);
}

bool own_name_covers(const char *name)
{
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own);
    const char *domain = strchrnul(own, '.');
    AUTO_FREE char *label = heap_format("%.*s", (int)(domain - own), own);
    return is_or_is_searched(name, own, domain) || is_or_is_searched(name, label, domain) ||
           is_or_is_searched(name, "localhost", domain) ||
           fnmatch("*.127.in-addr.arpa", name, FNM_CASEFOLD) == 0 ||
           strcasecmp(name, REVERSE_OF_IPV6_LOOPBACK) == 0;
}
