/* A snapshot's file while it is written. It has no name where that is possible, so that a process
 * that is killed leaves nothing. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/janitor.h"

struct draft {
    int fd;
    char *hidden; /* its name just before it takes the final one */
    bool named;
    struct janitor janitor;
};

#define DRAFT(name) __attribute__((cleanup(draft_close))) struct draft name = {.fd = -1}

/* It may replace an earlier snapshot, and no other file. */
bool draft_open(struct draft *draft, const char *path, struct error *error);
/* Leaves the cause of a failure in errno. */
bool draft_commit(struct draft *draft, const char *path);
void draft_close(struct draft *draft);
