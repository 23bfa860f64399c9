/* Descriptors that go over a Unix socket, beside some bytes. */
#pragma once

#include <stddef.h>
#include <stdio.h>

enum { PASSED_MAX = 253 };

/* Returns what sendmsg does. It never waits. */
ssize_t passing_send(int socket, const void *bytes, size_t size, const int *fds, size_t count);
/* Returns what recvmsg does, with its `*flags` before and after. Of the `room` descriptors, each
 * that did not come is -1. */
ssize_t passing_receive(int socket, void *bytes, size_t size, int *fds, size_t room, int *flags);
