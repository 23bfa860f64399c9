/* Turns a folder of modules into what a guest gets: an EROFS file system that holds them all,
 * decompressed and indexed, and the few that it needs in order to mount that, in its initramfs. */
#pragma once

#include "jailed/kernel/module.h"
#include "lib/base/buffer.h"

struct tree_source {
    const struct string_list *paths;
    /* Appends the content of one of them. */
    bool (*read)(uint32_t file, struct buffer *content, struct error *error);
};

/* If some paths lead through a folder named `release`, the others are left out. */
bool tree_write_disk(int disk, const struct tree_source *source, const char *release,
                     struct catalog *catalog, uint64_t *size, struct error *error);
bool tree_extend_initramfs(int initramfs, int disk, uint64_t disk_size,
                           const struct catalog *catalog, const struct load_order *order,
                           struct error *error);
