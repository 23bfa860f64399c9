/* The user's terminal, while a remote job stands in for a local command. */
#pragma once

#include "lib/protocol/request.h"

/* The signals that a remote job gets in our place, and SIGWINCH. Ends with 0. */
extern const int forwarded_signals[];
/* Those by which a terminal stops a process; likewise. */
extern const int suspending_signals[];

/* The size of the first of stdout, stderr and stdin that is a terminal, else 24 by 80. */
struct terminal_size terminal_size(void);
/* Whether stdin is a terminal that this process may read without being stopped. */
bool terminal_is_ours(void);
/* Passes every key through untouched, if stdin is our terminal. Returns whether it is. */
bool terminal_enter_raw(void);
void terminal_restore(void);
