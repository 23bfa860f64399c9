/* How a guest gets its kernel's modules. The whole tree is an EROFS file system that follows the
 * image on the image's disk, so that the machine has the same devices with any kernel. */
#pragma once

#include <stdbool.h>

/* In the initramfs: the modules to load at boot, in the order of their names, */
#define BOOT_MODULES_FOLDER "/modules"
/* and the tree's size, as a uint64_t. */
#define MODULES_SIZE_FILE "/modules.size"

/* Dashes and underscores are alike in a name or an alias, except between a pattern's brackets. */
static inline char *module_normalise(char *word)
{
    bool in_brackets = false;
    for (char *at = word; *at; at++) {
        in_brackets = *at == '[' || (in_brackets && *at != ']');
        if (*at == '-' && !in_brackets)
            *at = '_';
    }
    return word;
}
