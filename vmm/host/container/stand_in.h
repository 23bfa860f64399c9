/* The host process that an engine takes for a container's, or for an exec's. The supervisor relays
 * the streams; this passes on signals, and exits as the command did, once all else is over. If it
 * is killed, so is the command. */
#pragma once

#include "host/container/container.h"
#include "host/container/plan.h"
#include "host/container/resources.h"
#include "host/control/connection.h"

struct stand_in {
    struct connection connection; /* NO_CONNECTION for a pod's pause container */
    int terminal;                 /* our end of the one that the engine has; or -1 */
    bool uses_own_terminal;
    bool detached;
    enum role role;
    const char *cgroup; /* NULL if there is none to join */
    bool owns_cgroup;
    struct exhaustion exhaustion;
    const struct plan *plan; /* if it stands for a container that has files */
    int network;             /* a namespace to enter; or -1 */
    pid_t pid;
};

#define NO_STAND_IN ((struct stand_in){.connection = NO_CONNECTION, .terminal = -1, .network = -1})
#define AUTO_STAND_IN __attribute__((cleanup(stand_in_close)))

/* If the process is to have a terminal, makes one and sends it to the console socket, which may be
 * NULL in the foreground. Sets the size that it starts with. */
bool stand_in_open_terminal(struct stand_in *stand_in, const json_t *process,
                            const char *console_socket, struct error *error);
/* Sends a request, with the streams. Takes ownership of `fields`. */
bool stand_in_request(struct stand_in *stand_in, const struct container *container,
                      const char *request, json_t *fields, struct error *error);
/* Forks it, and returns once it has its role. The connection goes with it. */
bool stand_in_start(struct stand_in *stand_in, const struct container *container,
                    struct error *error);
/* `path` may be NULL. The file appears whole. */
bool stand_in_write_pid(const struct stand_in *stand_in, const char *path, struct error *error);
/* In the foreground: passes signals on to it, and returns its exit status. */
int stand_in_await(const struct stand_in *stand_in);
void stand_in_close(struct stand_in *stand_in);
