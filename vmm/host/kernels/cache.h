/* The cache of users' kernels, as cordon-kernel left them. Each pair of paths has one entry, which
 * is replaced when anything that it was made from changes. Its record says what the sizes and
 * change times of its files were, so it is read with no lock. */
#pragma once

#include "lib/base/digest.h"
#include "lib/protocol/kernel.h"

enum kernel_part { KERNEL_BOOTABLE, KERNEL_INITRAMFS, KERNEL_MODULES, KERNEL_PART_COUNT };

struct kernel_entry {
    int folder;
    char name[32];
    struct digest version; /* of all that it is made from */

    int parts[KERNEL_PART_COUNT];
    struct kernel_facts facts;
    struct digest kernel_digest, modules_digest;
};

#define AUTO_KERNEL_ENTRY __attribute__((cleanup(kernel_entry_close)))
#define NO_KERNEL_ENTRY ((struct kernel_entry){.folder = -1, .parts = {-1, -1, -1}})

/* Sets `folder` and `name`. */
bool kernel_entry_find(struct kernel_entry *entry, const char *kernel, const char *modules,
                       struct error *error);
/* Fills in all that follows `version`. False if it is missing, stale or changed. */
bool kernel_entry_open(struct kernel_entry *entry);
/* Its parts have no names yet. The caller holds the folder's lock. Leaves the cause in errno. */
bool kernel_entry_publish(const struct kernel_entry *entry);
void kernel_entry_close_parts(struct kernel_entry *entry);
void kernel_entry_close(struct kernel_entry *entry);

bool kernel_entries_remove_all(struct error *error);
