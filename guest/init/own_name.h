/* The guest's host name, and the files by which it and `localhost` resolve. They are what Docker
 * gives a container. A guest runs without them where they cannot be written. */
#pragma once

#include "lib/protocol/request.h"

/* In a new root, before its inputs are put in place. */
void own_name_provide(const struct setup_request *request);
/* Once they are: a file that an input has replaced is never read or written. */
void own_name_yield_to_inputs(void);
/* In a restored guest: follows a change of name or address, and keeps what the task has added. */
void own_name_renew(const struct setup_request *request);
/* Whether a lookup of this is about the guest itself. */
bool own_name_covers(const char *name);
