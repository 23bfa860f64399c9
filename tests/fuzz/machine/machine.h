#pragma once

#include "../fuzz.h"

/* The input is a description, and then the parts. The rest of the file is made to fit them. */
void snapshot_try(struct cursor input);
/* The input is changes to the state that a machine saves. */
void state_try(struct cursor input);
/* As the monitor does, and as cordon-kernel does. A byte of options comes before the file. */
void kernel_load(struct cursor input);
void kernel_examine(struct cursor input);
/* The input is a folder of modules, or one of them. */
void modules_try(struct cursor input);
void module_try(struct cursor input);
