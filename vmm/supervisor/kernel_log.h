/* The end of the guest kernel's log. It takes a fixed amount of memory, and past a quota is read
 * slowly, so that a guest that floods it costs the host almost nothing. */
#pragma once

#include "base/heap.h"
#include "base/loop.h"

struct kernel_log {
    int fd;
    char tail[8192];
    size_t length;
    uint64_t total;
    int64_t next_read;
};

void kernel_log_watch(struct kernel_log *log, struct turn *turn);
void kernel_log_advance(struct kernel_log *log, const struct turn *turn);
/* Reads what is waiting, whatever the quota. */
void kernel_log_drain(struct kernel_log *log);
/* The last lines, with controls escaped. */
void kernel_log_last_lines(const struct kernel_log *log, struct string_list *lines);
