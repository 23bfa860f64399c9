/* The programs that are measured, as children of the benchmark. It adopts their orphans too, so it
 * knows when nothing of a sandbox is left, and can end whatever is. */
#pragma once

#include <sys/types.h>

#include "lib/base/buffer.h"
#include "lib/base/clock.h"

/* Only a hang takes this long. */
#define PATIENCE (300 * SECOND)

struct launch {
    struct string_list words; /* the first is a path */
    const char *root;         /* if set, the program runs with this as its root, */
    const char *work;         /* and with this, if set, as its work folder */
    const char *folder;       /* if set, its working directory */
    const int *kept;          /* if set, the program's descriptor 3 */
};

#define LAUNCH(name) __attribute__((cleanup(launch_free))) struct launch name = {0}
#define launch_add(launch, ...) launch_add_all(launch, (const char *const[]){__VA_ARGS__, NULL})
void launch_add_all(struct launch *launch, const char *const *words);
PRINTF_LIKE(2) void launch_add_format(struct launch *launch, const char *format, ...);
void launch_free(struct launch *launch);

struct process {
    pid_t pid;
    int exit;          /* readable once it has exited */
    int input, output; /* pipes, which do not block at our end */
    int errors;        /* a file */
};

#define NO_PROCESS ((struct process){.exit = -1, .input = -1, .output = -1, .errors = -1})
#define PROCESS(name) __attribute__((cleanup(process_end))) struct process name = NO_PROCESS

/* From here on, a signal to stop only makes `interruption` true and waits fail. */
bool processes_open(struct error *error);
/* That signal, or 0. */
int interruption(void);
/* Fails on an interruption, if that is `heeded`, and at the deadline. */
bool await(int fd, short events, int64_t deadline, bool heeded, struct error *error);
bool rest(int64_t time, struct error *error);

bool process_start(struct process *process, const struct launch *launch, struct error *error);
/* When the latest process to start was about to call exec. */
int64_t process_started_at(void);
/* Waits for the end of its output and for its exit, which must be with 0. An interruption does not
 * cut this short, since a runtime that is killed leaves its container behind. */
bool process_finish(struct process *process, struct buffer *printed, struct error *error);
/* Appends the end of what it wrote to stderr. Always false. */
bool process_blame(const struct process *process, struct error *error);
void process_end(struct process *process);
/* Starts it with no input, and finishes it. `printed` may be NULL. */
bool process_run(const struct launch *launch, struct buffer *printed, struct error *error);

struct pids {
    pid_t *items;
    size_t count;
};

#define PIDS(name) __attribute__((cleanup(pids_free))) struct pids name = {0}
void pids_free(struct pids *pids);
/* Appends the children that are not among `known`, which may be NULL. */
void children_list(const struct pids *known, struct pids *found);
/* Waits until there is no child but those. */
bool children_settle(const struct pids *known, struct error *error);
/* Kills all others, and what they leave. */
void children_end(const struct pids *known);
/* Adds the proportional set size of a process and of all beneath it, in bytes. */
bool tree_memory(pid_t pid, double *bytes, struct error *error);
/* The number after `label` in a file such as /proc/meminfo; -1 if there is none. */
double labelled_number(const char *path, const char *label);
