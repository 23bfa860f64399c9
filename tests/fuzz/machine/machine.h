#pragma once

#include "../fuzz.h"

/* The input is a description, and then the parts. The rest of the file is made to fit them. */
void snapshot_try(struct cursor input);
/* The input is changes to the state that a machine saves. */
void state_try(struct cursor input);
void kernel_try(struct cursor input);
