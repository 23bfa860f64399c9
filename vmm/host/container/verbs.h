/* The command line, which is runc's, and what each verb does with it. */
#pragma once

#include "host/container/container.h"
#include "lib/base/heap.h"

struct arguments {
    const char *root, *log, *log_format, *policy;
    bool systemd_cgroup;

    const char *bundle, *pid_file, *console_socket, *preserve_fds, *process, *format;
    const char *cwd, *user;
    struct string_list variables, groups, capabilities;
    bool detach, tty, no_new_privileges, all, force, quiet, keep;

    const char *id;
    char **rest; /* the words after the id */
    int status;  /* to exit with, if the verb succeeds */
};

typedef bool verb_function(struct arguments *arguments, struct error *error);

verb_function verb_create, verb_run, verb_exec;
verb_function verb_start, verb_kill, verb_delete, verb_pause, verb_resume;
verb_function verb_state, verb_list, verb_ps, verb_features;

/* The steps that `run` shares with those. */
bool container_start(const struct container *container, struct error *error);
/* Ends its processes, and removes all that it has on the host but its audit log. */
bool container_destroy(const struct container *container, struct error *error);

/* By --format. */
bool wants_json(const struct arguments *arguments, bool *json, struct error *error);
/* With this variable, the program only waits for a while: see top.c. */
#define DOUBLE_VARIABLE "CORDON_DOUBLE"
