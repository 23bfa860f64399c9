#include "lib/base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

void descriptor_close(int *fd)
{
    int cause = errno;
    if (*fd >= 0)
        close(descriptor_take(fd));
    errno = cause;
}

int descriptor_copy_above(int fd, size_t least)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, (int)least);
    if (copy < 0 && errno == EINVAL) /* `least` is past the limit */
        errno = EMFILE;
    return copy;
}

bool descriptor_set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
}

/* The vector calls are used throughout, so that a system call filter needs to allow only them. */
static bool transfer(int fd, bool writing, struct iovec rest, off_t offset)
{
    while (rest.iov_len > 0) {
        ssize_t done;
        if (offset < 0)
            done = writing ? writev(fd, &rest, 1) : readv(fd, &rest, 1);
        else
            done = writing ? pwritev(fd, &rest, 1, offset) : preadv(fd, &rest, 1, offset);
        if (done < 0 && errno == EINTR)
            continue;
        if (done == 0)
            errno = ENODATA;
        if (done <= 0)
            return false;
        rest = (struct iovec){(char *)rest.iov_base + done, rest.iov_len - (size_t)done};
        if (offset >= 0)
            offset += done;
    }
    return true;
}

static bool transfer_at(int fd, bool writing, struct iovec bytes, uint64_t offset)
{
    if (offset > (uint64_t)INT64_MAX - bytes.iov_len) {
        errno = EOVERFLOW;
        return false;
    }
    return transfer(fd, writing, bytes, (off_t)offset);
}

bool write_all(int fd, const void *bytes, size_t size)
{
    return transfer(fd, true, (struct iovec){(void *)bytes, size}, -1);
}

bool write_all_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    return transfer_at(fd, true, (struct iovec){(void *)bytes, size}, offset);
}

bool read_exact(int fd, void *bytes, size_t size)
{
    return transfer(fd, false, (struct iovec){bytes, size}, -1);
}

bool read_exact_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    return transfer_at(fd, false, (struct iovec){bytes, size}, offset);
}

bool read_to_end(int fd, size_t limit, struct buffer *content)
{
    enum { STEP = 16384 };
    for (size_t total = 0; total <= limit;) {
        ssize_t done = read(fd, buffer_reserve(content, STEP), STEP);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            return done == 0;
        content->length += (size_t)done;
        total += (size_t)done;
    }
    errno = EFBIG;
    return false;
}

bool read_file(int folder, const char *path, size_t limit, struct buffer *content)
{
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd >= 0 && read_to_end(fd, limit, content);
}

bool copy_file_content(int from, int to)
{
    enum { STEP = 1 << 30 };
    ssize_t done;
    for (off_t at = 0; (done = sendfile(to, from, &at, STEP)) > 0;)
        ;
    return done == 0;
}

bool write_setting(int folder, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(folder, path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

int memory_file_of(const struct buffer *content)
{
    AUTO_CLOSE int file = memfd_create("cordon", MFD_CLOEXEC);
    return file >= 0 && write_all_at(file, buffer_bytes(content), content->length, 0)
               ? descriptor_take(&file)
               : -1;
}

bool file_settle_size(int *fd, struct stat *status)
{
    enum { PAGE_MAX = 64 << 10, CONTENT_MAX = 64 << 20 };
    AUTO_BUFFER struct buffer content = {0};
    if (!S_ISREG(status->st_mode) || status->st_blocks > 0 || status->st_size > PAGE_MAX)
        return true;
    if (!read_to_end(*fd, CONTENT_MAX, &content))
        return false;
    if (content.length == (size_t)status->st_size &&
        (content.length == 0 || lseek(*fd, 0, SEEK_SET) == 0))
        return true;
    descriptor_close(fd);
    status->st_size = (off_t)content.length;
    return (*fd = memory_file_of(&content)) >= 0;
}

bool packet_socket_pair(int ends[2])
{
    enum { ROOM = 1024 * 1024 };
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return false;
    for (size_t i = 0; i < 2; i++)
        setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){ROOM}, sizeof(int));
    return true;
}

int reopen_read_only(int fd)
{
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", fd);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool link_unnamed_file(int fd, int folder, const char *name)
{
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, path, folder, name, AT_SYMLINK_FOLLOW) == 0;
}

int open_resolved(int folder, const char *path, int flags, unsigned mode, uint64_t resolve)
{
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .mode = mode, .resolve = resolve};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

void raise_descriptor_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

void reserve_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            abort();
}

void descriptor_release(int fd)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, fd);
}
