/* One message of a packet socket, with at most one descriptor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `fd` is -1 for none. It never waits. Leaves the cause in errno. */
bool passing_send(int socket, const void *bytes, size_t size, int fd);
/* Fails unless the message has just that size. `*fd` is -1 if none came. */
bool passing_receive(int socket, void *bytes, size_t size, int *fd);
