/* A helper that has been started, from either side of its control socket. */
#pragma once

#include <stdlib.h>

#include "lib/base/error.h"
#include "lib/jail/cgroup.h"

/* The layers that an operator may waive. Nobody can waive the others. */
struct waivers {
    bool namespaces;
    bool landlock;
};

/* A helper's stdin, stdout and stderr are /dev/null. This is a packet socket to the supervisor. */
enum { HELPER_FD_CONTROL = 3 };

struct helper {
    const char *program;
    pid_t pid;
    int control;
    int testimony; /* a pipe that gets its landlock_testimony; -1 unless that was asked for */
    const struct cgroup *cgroup;
};

#define AUTO_HELPER __attribute__((cleanup(helper_end)))
#define NO_HELPER ((struct helper){.control = -1, .testimony = -1})

/* Kills it, if it runs, and waits. Returns its wait status. */
int helper_end(struct helper *helper);
/* Says how it ended, if it did so without a report. */
void helper_explain_death(const struct helper *helper, int status, struct error *error);
/* Waits until it has spoken or died, for `limit` at most; 0 is no limit. A signal that stops the
 * run cuts this short. */
bool helper_await(const struct helper *helper, int64_t limit, struct error *error);
/* Takes one message of just this size. If there is none, the helper is ended. */
bool helper_hear(struct helper *helper, void *message, size_t size, struct error *error);
/* The same for a struct error, which is empty if all went well. */
bool helper_hear_verdict(struct helper *helper, struct error *error);
/* Hands it a file that it has asked for, and closes that. Fails if `file` is -1. */
bool helper_lend(const struct helper *helper, int file, struct error *error);

/* In the helper: takes what helper_start sent. */
bool helper_receive_job(void *job, size_t job_size, struct waivers *waivers, struct error *error);
/* The file that it has asked for, or -1. */
int helper_take_loan(void);
/* For helper_hear_verdict. Ends the helper, unless all went well. */
void helper_give_verdict(bool went_well, const struct error *error);

/* Set for a helper whose stdout is the pipe for its testimony. */
#define HELPER_TESTIFIES "CORDON_TESTIFY"

/* Fails with the cause in errno, and the remedies. */
bool jail_lacks_namespaces(const char *verb, struct error *error);
