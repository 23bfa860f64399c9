/* What the server tells its supervisor, and the orders that it takes. */
#pragma once

#include "jailed/share/shares.h"
#include "lib/protocol/share.h"

/* Has the refusal logged, and returns the errno for it. */
int refuse(const struct share *share, const char *path, enum share_refusal why);

/* Returns once the supervisor has acted on the read, and never if that ends the sandbox. */
int ask_to_read(struct share *share, const char *path);

/* Waits for the next one. */
void take_order(void);
