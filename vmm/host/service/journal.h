/* What `cordon logs` shows: the guest kernel's log, and the output of commands that nobody waits
 * for. Only the latest two mebibytes or so are kept. */
#pragma once

#include "lib/base/loop.h"

struct journal {
    int folder; /* not owned */
    int file;
    size_t size;
    int pipe[2]; /* commands write to its second end */
};

bool journal_open(struct journal *journal, int folder);
/* A journal that cannot be written loses text, and stops nothing. */
void journal_add(void *journal, const void *bytes, size_t size);
void journal_watch(const struct journal *journal, struct turn *turn);
/* Takes what is waiting in the pipe. */
void journal_advance(struct journal *journal);
