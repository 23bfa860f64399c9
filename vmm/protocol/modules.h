/* How a guest gets its kernel's modules. The whole tree is an EROFS file system that follows the
 * image on the image's disk, so that the machine has the same devices with any kernel. */
#pragma once

/* In the initramfs: the modules to load at boot, in the order of their names, */
#define BOOT_MODULES_FOLDER "/modules"
/* and the tree's size, as a uint64_t. */
#define MODULES_SIZE_FILE "/modules.size"
