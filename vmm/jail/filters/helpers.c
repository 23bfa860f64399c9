/* What the helpers that handle files may call. */
#include <sys/mman.h>

#include "jail/filters/rules.h"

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
    ALLOW(getrandom), /* malloc's first call draws a key */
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
    ALLOW(preadv), /* the input's own files */
    ALLOW(futex),  /* libgit2's one-time set-up */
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

const struct filter helper_filters[] = {
    {"copyout", copyout, helper},       {"patch", patch, helper},   {"import", import, helper},
    {"dockerfile", dockerfile, helper}, {"kernel", kernel, helper}, {0},
};
