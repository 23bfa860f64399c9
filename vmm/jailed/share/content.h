/* Changing a file's bytes, within the share's cap. A file counts with its size, holes included. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "jailed/share/nodes.h"
#include "lib/base/cursor.h"

/* `drops_setuid` is the guest's word. It is dropped anyway unless the share keeps such files. */
int content_resize(struct node *node, int file, uint64_t size, bool drops_setuid);
/* An offset of -1 appends. Sets how much was written. */
int content_write(struct node *node, int file, int64_t offset, struct cursor *bytes,
                  bool drops_setuid);
