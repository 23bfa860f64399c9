/* A sandbox that lasts. Its supervisor is a process of its own, apart from any terminal, that
 * serves the sandbox's control socket. */
#pragma once

#include "host/launch/options.h"
#include "host/launch/tether.h"
#include "lib/policy/policy.h"

struct launch {
    pid_t pid;
    int news; /* a pipe that yields a byte once the sandbox is ready */
    const char *name;
    struct tether tether;
};

/* Forks the supervisor, which takes the options as they are now. Until the sandbox is ready, it
 * speaks on the caller's stderr, and stops if the caller dies; if `attached`, afterwards too. */
bool service_launch(struct launch *launch, struct policy *policy,
                    const struct start_options *options, bool attached, struct error *error);
/* 0 once the sandbox is ready; else the status to exit with, when the supervisor has said why. */
int service_await(struct launch *launch);
