/* File descriptors. Those that return bool leave the cause in errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "lib/base/buffer.h"

#define AUTO_CLOSE __attribute__((cleanup(descriptor_close)))

/* Closes `*fd` unless it is -1, and sets it to -1. Keeps errno. */
void descriptor_close(int *fd);

/* Moves a descriptor out of its owner. */
static inline int descriptor_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* A copy whose number is at least `least`. -1 on failure. */
int descriptor_copy_above(int fd, size_t least);
bool descriptor_set_nonblocking(int fd);
bool write_all(int fd, const void *bytes, size_t size);
bool write_all_at(int fd, const void *bytes, size_t size, uint64_t offset);
/* An early end of file is ENODATA. */
bool read_exact(int fd, void *bytes, size_t size);
bool read_exact_at(int fd, void *bytes, size_t size, uint64_t offset);
/* Appends all that is left to read. More than `limit` bytes is EFBIG. */
bool read_to_end(int fd, size_t limit, struct buffer *content);
bool read_file(int folder, const char *path, size_t limit, struct buffer *content);
/* Writes all of a file, from its start, at the position of `to`. */
bool copy_file_content(int from, int to);
/* Writes to an existing file, such as a setting under /proc or /sys. */
bool write_setting(int folder, const char *path, const char *text);
/* A file in memory that holds these bytes, to be read from its start. -1 on failure. */
int memory_file_of(const struct buffer *content);
/* The size of a file under /proc or /sys is not that of its content. Such a file is read to its
 * end, and `*fd` and the size become those of a copy in memory. */
bool file_settle_size(int *fd, struct stat *status);
/* Two ends that never block, with as much room for packets as the host allows. */
bool packet_socket_pair(int ends[2]);
/* Another descriptor for the same file, which cannot write. -1 on failure. */
int reopen_read_only(int fd);
/* Gives a file that was opened with O_TMPFILE a name. */
bool link_unnamed_file(int fd, int folder, const char *name);

/* openat2, always close-on-exec. */
int open_resolved(int folder, const char *path, int flags, unsigned mode, uint64_t resolve);
/* Raises the soft limit on open descriptors to the hard one. */
void raise_descriptor_limit(void);

/* Opens /dev/null on whichever of 0, 1 and 2 is closed, so that no later file lands there. */
void reserve_standard_descriptors(void);
/* Puts /dev/null in its place. */
void descriptor_release(int fd);
