/* The end of the guest kernel's log. It takes a fixed amount of memory, and past a quota is read
 * slowly, so that a guest that floods it costs the host almost nothing. */
#pragma once

#include "lib/base/heap.h"
#include "lib/base/loop.h"

typedef void log_listener(void *context, const void *bytes, size_t size);

struct kernel_log {
    int fd;
    char tail[8192];
    size_t length;
    uint64_t total;
    int64_t next_read;
    log_listener *copy_to; /* may be NULL */
    void *context;
};

void kernel_log_watch(struct kernel_log *log, struct turn *turn);
void kernel_log_advance(struct kernel_log *log, const struct turn *turn);
/* Gives the listener what is held now, and all that comes later. */
void kernel_log_copy_to(struct kernel_log *log, log_listener *listener, void *context);
/* Reads what is waiting, whatever the quota. */
void kernel_log_drain(struct kernel_log *log);
/* The last lines, with controls escaped. */
void kernel_log_last_lines(const struct kernel_log *log, struct string_list *lines);
