/* The variables that a command line gives to a task. */
#pragma once

#include "lib/base/heap.h"

/* Takes NAME=VALUE, or a NAME whose value is this process's own, if it has one. */
bool variables_add(struct string_list *environment, const char *variable, struct error *error);
/* Takes one of those from each line of a file. No message shows a value. */
bool variables_read(struct string_list *environment, const char *path, struct error *error);
