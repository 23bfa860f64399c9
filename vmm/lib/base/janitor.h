/* A process that removes a half-written file or folder if the one that writes it is killed. */
#pragma once

#include <sys/types.h>

struct janitor {
    pid_t pid; /* 0: there is none */
    int lifeline;
};

#define AUTO_JANITOR __attribute__((cleanup(janitor_dismiss)))
#define NO_JANITOR ((struct janitor){0})

/* `path` need not be there yet. A host with no process to spare goes without. */
struct janitor janitor_start(const char *path);
/* Ends it, and leaves the path as it is. */
void janitor_dismiss(struct janitor *janitor);
