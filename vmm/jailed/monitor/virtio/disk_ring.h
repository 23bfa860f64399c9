/* An io_uring that can do nothing but read, and perhaps write, one file.
 *
 * A ring's operations bypass the system call filter. So it is created disabled, restricted, and
 * only then enabled; the filter then forbids making or changing rings. */
#pragma once

#include <liburing.h>
#include <stdbool.h>

enum { DISK_RING_FILE = 0 };

/* False where the host has no io_uring, or has turned it off. */
bool disk_ring_open(struct io_uring *ring, unsigned entries, int file, bool writable);
