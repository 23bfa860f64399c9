/* A descriptor that can be read or written without blocking, even when it is shared.
 *
 * Setting O_NONBLOCK on an inherited stdout would change it for the shell and everything else that
 * holds it. So a pipe or terminal is opened anew, a socket gets MSG_DONTWAIT, and what is left is
 * asked with poll first. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct endpoint {
    int fd; /* owned; -1 once closed */
    enum { ENDPOINT_DIRECT, ENDPOINT_SOCKET, ENDPOINT_POLLED } kind;
};

#define NO_ENDPOINT ((struct endpoint){.fd = -1})

/* Takes a descriptor that nobody else uses. */
struct endpoint endpoint_own(int fd);
/* Leaves `fd` as it is. `access` is O_RDONLY or O_WRONLY. */
struct endpoint endpoint_share(int fd, int access);

/* As read and write on a non-blocking descriptor. */
ssize_t endpoint_read(const struct endpoint *endpoint, void *bytes, size_t size);
ssize_t endpoint_write(const struct endpoint *endpoint, const void *bytes, size_t size);
