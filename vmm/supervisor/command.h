/* Runs one command in a sandbox, in place of the process that asked for it. */
#pragma once

#include "supervisor/sandbox.h"

struct command_options {
    struct string_list arguments;   /* empty: the image's own */
    struct string_list environment; /* NAME=VALUE, over the image's */
    const char *folder;
    const char *user;
    bool forward_stdin;
    bool terminal;
    int64_t timeout; /* 0: none */
    int stdout_fd;   /* where its stdout goes */
};

struct command_report {
    struct outcome outcome;
    bool output_cut;
    bool cut_told; /* the user has heard of that */
    uint32_t oom_kills;
    bool guest_answers; /* the agent is still there, with no job under way */
};

/* `wants_guest` says that the guest is worth waiting for, should the command have to be killed. */
struct command_report command_run(struct sandbox *sandbox, const struct command_options *options,
                                  bool wants_guest);
void say_output_cut(const struct policy *policy);
