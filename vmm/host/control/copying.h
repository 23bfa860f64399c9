/* A client's side of the requests that copy a tree in or out. */
#pragma once

#include "host/control/connection.h"
#include "lib/protocol/copyout.h"

#define DEFAULT_SIZE "16G"

struct copy {
    const char *owner, *size;
    char *name; /* of the sandbox */
    char *guest_path;
    const char *host_path;
    struct connection connection;
    struct copyout_report report;
};

/* Each fills in the report, and returns the supervisor's answer; or NULL. */
json_t *copy_in(struct copy *copy, struct error *error);
json_t *copy_out(struct copy *copy, struct error *error);
