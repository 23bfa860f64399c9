/* A vsock driver with one connection, to the host's control port. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void vsock_connect(void);
void vsock_write(const void *bytes, size_t size);
void vsock_read(void *bytes, size_t size);

/* Asks to connect to `count` ports, `step` apart, and calls `open` for each that is not refused. */
void vsock_scan(uint32_t cid, uint32_t first, uint32_t count, uint32_t step,
                void (*open)(uint32_t port));
