/* System calls that glibc wraps only from 2.36, or from 2.41 in a way that a jail forbids. Going
 * straight to the kernel lets one build run on glibc 2.34. */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Before 2.36, glibc's header cannot follow the kernel's, and lacks the newer names. */
#ifndef MS_RDONLY
#include <sys/mount.h>
#endif
#ifndef OPEN_TREE_CLONE
#include <linux/mount.h>
#endif

static inline int process_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static inline int process_signal(int process, int number)
{
    return (int)syscall(SYS_pidfd_send_signal, process, number, NULL, 0);
}

static inline int tree_open(int folder, const char *path, unsigned flags)
{
    return (int)syscall(SYS_open_tree, folder, path, flags);
}

static inline int tree_move(int from_folder, const char *from, int folder, const char *path,
                            unsigned flags)
{
    return (int)syscall(SYS_move_mount, from_folder, from, folder, path, flags);
}

static inline int tree_set(int folder, const char *path, unsigned flags,
                           struct mount_attr *attributes, size_t size)
{
    return (int)syscall(SYS_mount_setattr, folder, path, flags, attributes, size);
}

/* glibc's own maps memory and blocks signals at a thread's first call. */
static inline ssize_t random_draw(void *bytes, size_t size)
{
    return syscall(SYS_getrandom, bytes, size, 0);
}
