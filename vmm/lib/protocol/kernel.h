/* What the supervisor and cordon-kernel say to each other. Both come from one build.
 *
 * The helper can open nothing. It gets the kernel as a descriptor, and the folder of modules as a
 * listing, whose files it borrows one by one. All that it makes is data for a guest. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/* docs/kernels.md states these. */
#define KERNEL_SIZE_MAX (UINT64_C(2) << 30) /* of the kernel or one module, packed or not */
#define MODULES_SIZE_MAX (UINT64_C(16) << 30)
#define MODULES_DISK_MAX (2 * MODULES_SIZE_MAX) /* with their folders and indexes */
enum { MODULES_ENTRIES_MAX = 200000, MODULES_DEPTH_MAX = 32 };

/* The descriptors that the helper starts with, beside those of lib/jail/spawn.h. */
enum {
    KERNEL_FD_SOURCE = 4,
    KERNEL_FD_LISTING,   /* a list of strings: the paths of the files, each folder's together */
    KERNEL_FD_UNPACKED,  /* an empty file, for a kernel that the monitor cannot load as it is */
    KERNEL_FD_INITRAMFS, /* to be added to */
    KERNEL_FD_MODULES,   /* an empty file, for the tree as EROFS */
};

struct kernel_job {
    bool has_modules;
};

/* The flags are bytes, since any value may come from the helper. */
struct kernel_facts {
    char release[65]; /* "" for a program that is not Linux */
    uint8_t is_unpacked;
    uint8_t uses_acpi;
    uint8_t lacks_network;
    uint8_t lacks_erofs;
};

/* From the helper. */
struct kernel_message {
    enum {
        KERNEL_BORROW, /* one byte answers, with the descriptor */
        KERNEL_FAILED,
        KERNEL_DONE,
    } kind;
    uint32_t file; /* its place in the listing */
    struct kernel_facts facts;
    struct error error;
};
