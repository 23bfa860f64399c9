/* The way to the host for the machines that QEMU runs. */
#pragma once

/* Virtio serial port 1, once the host's end is connected. -1 after a minute. */
int serial_port_open(void);
