/* What any Linux system needs from its init. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/* Mounts /dev, /proc and /sys with all that belongs beneath them, in the initramfs. */
bool system_mount_kernel_folders(struct error *error);
/* Makes /dev/fd, /dev/stdin and the like. Leaves the cause in errno. */
bool system_link_descriptors(void);
/* Makes `target` if it is missing. */
bool system_mount(const char *source, const char *target, const char *type, unsigned long flags,
                  const char *options, struct error *error);
/* A mount point, if it is missing; and a detached mount, put there. Each leaves the cause in errno.
 */
bool system_make_place(const char *path, bool is_folder);
bool system_attach(int tree, const char *path);

/* Makes the file system mounted at `root` the root, and takes those folders along. */
bool system_switch_root(const char *root, struct error *error);
bool system_raise_loopback(struct error *error);
/* Addresses are in host byte order. The one in place 0 is eth0's own, and can only be replaced; the
 * others are its aliases. */
bool system_add_address(size_t place, uint32_t address, uint32_t mask, struct error *error);
void system_remove_address(size_t place);
/* Brings eth0 up, with a default route. */
bool system_route_through(uint32_t router, struct error *error);
bool system_use_resolver(uint32_t resolver, struct error *error);
/* Gives eth0 one address, a default route and a resolver. */
bool system_raise_ethernet(uint32_t address, uint32_t mask, uint32_t router, uint32_t resolver,
                           struct error *error);
/* Replaces whatever is there, a link too, and makes the folders above it. */
bool system_write_file(const char *path, const char *text, struct error *error);
/* Ends PID 1 with a line in the kernel's log, which the host shows. */
_Noreturn void system_give_up(const struct error *error);
