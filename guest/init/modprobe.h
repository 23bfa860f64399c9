/* A kernel runs a program when it wants a module. Few images have one, so cordon-init is that too.
 */
#pragma once

#include <stdbool.h>

/* Takes the kernel's arguments, `-q -- NAME`, and returns an exit status. */
int modprobe_main(int count, char **arguments);
/* A new string: the running kernel's folder in /lib/modules. */
char *modprobe_folder(void);
/* Succeeds too if it is loaded already. Leaves the cause in errno. */
bool modprobe_insert(int folder, const char *path);
