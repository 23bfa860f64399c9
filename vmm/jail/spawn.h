/* Starting a helper. The supervisor makes its namespaces and hands it open descriptors and a job;
 * the helper then confines itself (jail.h) before it reads an untrusted byte. */
#pragma once

#include <sys/types.h>

#include "jail/cgroup.h"

/* The layers that an operator may waive. Nobody can waive the others. */
struct waivers {
    bool namespaces;
    bool landlock;
};

/* A helper's stdin, stdout and stderr are /dev/null. This is a packet socket to the supervisor. */
enum { HELPER_FD_CONTROL = 3 };

struct helper_spec {
    const char *program; /* the name of a built-in program */
    struct waivers waivers;
    const void *job;
    size_t job_size;
    const int *fds; /* descriptors 4 and up; -1 leaves one closed */
    size_t fd_count;
    const struct cgroup *cgroup; /* NULL for the caller's */
};

struct helper {
    pid_t pid;
    int control;
    int testimony; /* a pipe that gets its landlock_testimony; -1 unless that was asked for */
    const struct cgroup *cgroup;
};

#define NO_HELPER ((struct helper){.control = -1, .testimony = -1})

/* Linux shows nobody whether another process is under Landlock. So each helper that is started
 * after this call tries what Landlock should refuse, as it enters its jail, and tells the result.
 */
void helpers_ask_for_testimony(void);

/* Opens a helper's program now for its later starts, so that an upgrade in between changes nothing.
 */
void helper_keep_program(const char *program);

/* The helper dies with the calling thread. */
bool helper_start(struct helper *helper, const struct helper_spec *spec, struct error *error);
/* The same for the one helper that stays in the host's network namespace. */
bool helper_start_on_network(struct helper *helper, const struct helper_spec *spec,
                             struct error *error);
/* Kills it, if it runs, and waits. Returns its wait status. */
int helper_end(struct helper *helper);
/* Says how a helper ended that did so without a report. */
void helper_explain_death(const char *program, int status, struct error *error);

/* In the helper: takes what helper_start sent. */
bool helper_receive_job(void *job, size_t job_size, struct waivers *waivers, struct error *error);
/* Whether its stdout is the pipe for its testimony. */
bool helper_must_testify(void);
