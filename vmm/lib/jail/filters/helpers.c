/* What the helpers that handle files may call. */
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/jail/filters/rules.h"

/* What each of them needs: its streams, and a heap. */
static const struct rule helper[] = {
    ALLOW(read),
    ALLOW(readv),
    ALLOW(writev),
    ALLOW(close),
    ALLOW(brk),
    ALLOW_IF(mmap, 2, PROT_EXEC, 0),
    ALLOW(mremap),
    ALLOW(munmap),
    ALLOW(getrandom),      /* malloc's first call draws a key */
    ALLOW(rt_sigprocmask), /* glibc's getrandom, from 2.41 */
    ALLOW(restart_syscall),
    ALLOW(exit_group),
    END,
};

static const struct rule copyout[] = {
    ALLOW(openat2), /* always beneath the target, and Landlock holds it to that */
    ALLOW(mkdirat),
    ALLOW(symlinkat),
    ALLOW(unlinkat),                       /* a file that did not arrive whole */
    ALLOW_IF(utimensat, 1, UINT64_MAX, 0), /* only on an open file: Landlock does not cover times */
    END,
};

static const struct rule patch[] = {
    ALLOW(preadv),  /* the input's own files, and the spool */
    ALLOW(pwritev), /* the spool */
    ALLOW(sysinfo), /* qsort asks how much memory there is */
    ALLOW(futex),   /* libgit2's one-time set-up */
    END,
};

static const struct rule import[] = {
    ALLOW(preadv),                     /* the source and the spool */
    ALLOW(pwritev),                    /* the spool and the image */
    ALLOW(recvmsg),                    /* a folder's files, which the supervisor opens */
    ALLOW(futex),                      /* the C library's one-time set-ups */
    ALLOW(sysinfo),                    /* qsort asks how much memory there is */
    ALLOW_IF(write, 0, UINT64_MAX, 2), /* its last words when memory runs out, to /dev/null */
    END,
};

static const struct rule dockerfile[] = {
    ALLOW(openat2), /* always beneath the context, and Landlock holds it to that */
    ALLOW(lseek),
    ALLOW(getdents64),
    ALLOW(fstat),
    ALLOW(newfstatat),
    ALLOW(readlinkat),
    ALLOW(futex),                      /* the C library's one-time set-ups */
    ALLOW(sysinfo),                    /* qsort asks how much memory there is */
    ALLOW_IF(write, 0, UINT64_MAX, 2), /* its last words when memory runs out, to /dev/null */
    END,
};

static const struct rule kernel[] = {
    ALLOW(lseek),                      /* how much of the kernel to map */
    ALLOW(recvmsg),                    /* the modules, which the supervisor opens */
    ALLOW(pwritev),                    /* their disk */
    ALLOW(ftruncate),                  /* its last block */
    ALLOW(preadv),                     /* those that go from there into the initramfs */
    ALLOW(sysinfo),                    /* qsort asks how much memory there is */
    ALLOW_IF(write, 0, UINT64_MAX, 2), /* its last words when memory runs out, to /dev/null */
    END,
};

/* For a call whose work arm64 does by the one that ends in "at". */
#ifdef FOR_ARM64
#define ALLOW_OR_AT(plain, at) ALLOW(at)
#else
#define ALLOW_OR_AT(plain, at) ALLOW(plain), ALLOW(at)
#endif

/* libgit2 opens the objects by paths from the working folder, and Landlock holds it to that. */
#define READING_OBJECTS \
    ALLOW(openat), ALLOW(fstat), ALLOW(newfstatat), ALLOW_OR_AT(access, faccessat), \
        ALLOW(getdents64), ALLOW(lseek), ALLOW(pread64), ALLOW(preadv), ALLOW(pwritev), \
        ALLOW(recvmsg),      /* its requests and answers */ \
        ALLOW(futex),        /* the libraries' one-time set-ups */ \
        ALLOW(sysinfo),      /* qsort asks how much memory there is */ \
        ALLOW(clock_gettime) /* where there is no vDSO */

static const struct rule keys[] = {
    READING_OBJECTS,
    ALLOW_IF(write, 0, UINT64_MAX, 2), /* its last words when memory runs out, to /dev/null */
    END,
};

static const struct rule trimming[] = {
    READING_OBJECTS,
    ALLOW(fchdir), /* between its two folders */
    /* The new files, each under a passing name until it is whole. */
    ALLOW(mkdirat),
    ALLOW(write),
    ALLOW(pwrite64),
    ALLOW(ftruncate),
    ALLOW_OR_AT(link, linkat),
    ALLOW_OR_AT(rename, renameat),
    ALLOW_OR_AT(unlink, unlinkat),
    END,
};

/* All of them by way of one folder, which is its root. */
static const struct rule land[] = {
    ALLOW(openat),
    ALLOW(newfstatat),
    ALLOW(fstat),
    ALLOW(faccessat),
    ALLOW(faccessat2),
    ALLOW(lseek),
    ALLOW(getdents64),
    ALLOW(sysinfo), /* qsort asks how much memory there is */
    ALLOW(renameat),
    ALLOW(renameat2),
    ALLOW(mkdirat),
    ALLOW(unlinkat),
    ALLOW(fchownat),
    /* For what cannot be renamed into place. */
    ALLOW(readlinkat),
    ALLOW(symlinkat),
    ALLOW(sendfile),
    ALLOW(fchmodat),
    ALLOW(utimensat),
    END,
};

/* Its root holds nothing but the shares, where no symlink is followed and no device opens. */
static const struct rule share[] = {
    ALLOW(ppoll),
    ALLOW(recvmsg), /* its orders */
    ALLOW(clock_gettime),
    ALLOW(sysinfo), /* qsort asks how much memory there is */
    ALLOW(flock),
    ALLOW_IF(fcntl, 1, UINT32_MAX, F_DUPFD_CLOEXEC),
    ALLOW_IF(fcntl, 1, UINT32_MAX, F_GETFL),
    /* What a guest asks for. */
    ALLOW(openat),
    ALLOW(openat2),
    ALLOW(fstat),
    ALLOW(newfstatat),
    ALLOW(statx),
    ALLOW(fstatfs),
    ALLOW(lseek),
    ALLOW(getdents64),
    ALLOW(pread64),
    ALLOW(pwritev2),
    ALLOW(ftruncate),
    ALLOW(fsync),
    ALLOW(readlinkat),
    ALLOW(symlinkat),
    ALLOW(linkat),
    ALLOW(mkdirat),
    ALLOW(mknodat),
    ALLOW(unlinkat),
    ALLOW(renameat),
    ALLOW(renameat2),
    ALLOW(fchmod),
    ALLOW(fchmodat),
    ALLOW(fchownat),
    ALLOW(utimensat),
    ALLOW(fgetxattr),
    ALLOW(fsetxattr),
    ALLOW(flistxattr),
    ALLOW(fremovexattr),
    END,
};

/* For a helper that only fills the files that it is given. */
static const struct rule plain[] = {ALLOW(pwritev), ALLOW(ftruncate), END};

const struct filter helper_filters[] = {
    {"land", land, helper},
    {"plain", plain, helper},
    {"copyout", copyout, helper},
    {"patch", patch, helper},
    {"import", import, helper},
    {"dockerfile", dockerfile, helper},
    {"kernel", kernel, helper},
    {"keys", keys, helper},
    {"trimming", trimming, helper},
    {"share", share, helper},
    {0},
};
