/* The ways to run the work, and one sandbox of any of them. */
#pragma once

#include <jansson.h>

#include "lib/protocol/machine.h"
#include "tools/bench/site.h"

enum backend_id {
    NATIVE,
    BUBBLEWRAP,
    CRUN,
    RUNSC,
    QEMU,
    FIRECRACKER,
    FIRECRACKER_JAILED,
    FIRECRACKER_RESTORED,
    CORDON_COLD,
    CORDON,
    /* The same in other circumstances, for the few workloads that compare those. */
    CORDON_CROWDED,
    CORDON_TLS_NAMED,
    CORDON_TLS_ENDED,
    CORDON_BASELINE,
    BACKEND_COUNT
};

#define ONLY(id) (1U << (id))
#define STARTERS (ONLY(CORDON + 1) - 1)
/* Those that can run any work. */
#define ALL_BACKENDS (STARTERS - ONLY(FIRECRACKER_JAILED) - ONLY(FIRECRACKER_RESTORED))
#define CORDON_VARIANTS (ONLY(BACKEND_COUNT) - 1 - STARTERS)

enum network { NETWORK_NONE, NETWORK_TCP, NETWORK_TLS };

/* Every VM has these, which are those of the empty policy. */
#define VM_CPUS 1
#define VM_MEMORY (UINT64_C(512) << 20)
#define VM_DISK (UINT64_C(8) << 30)

struct box {
    const struct backend *backend;
    struct site *site;
    enum root root;
    enum network network;
    bool serving;    /* it runs the driver; else `echo hello` */
    uint64_t memory; /* of a sandbox of Cordon's, if not the usual */
    bool shares;     /* its work folder is the host's, live */
    struct process file_server;
    char *name, *folder, *work;
    bool made; /* the backend may have something to remove */
    bool ended_well;
    bool spoilt;  /* a request failed, so it gets no more */
    int disk;     /* a VM's writable one */
    int listener; /* if the channel is a connection to this, not the process's stdin and stdout */
    int to, from; /* the channel */
    struct process process;
    struct buffer heard;
    int64_t waited; /* for the latest answer, from the request on */
};

struct backend {
    const char *name, *title;
    const char *setup;   /* for the reader of the results */
    const char *program; /* NULL if nothing need be installed */
    const char *source;  /* where to get that */
    const char *server;  /* the address at which its sandboxes reach the host's loopback */
    bool needs_root, is_vm, is_cordon;
    const char *rule; /* Cordon's: what its rule says beside the server's place */
    /* Makes what a sandbox needs, and the command that runs it. */
    bool (*prepare)(struct box *, struct launch *, struct error *);
    /* What that command must be told once it runs, if anything. */
    bool (*prompt)(struct box *, struct error *);
    /* The command that runs `echo hello` in a sandbox that is serving. */
    bool (*exec)(struct box *, struct launch *, struct error *);
    void (*remove)(struct box *);
};

extern const struct backend native_backend, bubblewrap_backend, crun_backend, runsc_backend,
    qemu_backend, firecracker_backend, jailed_firecracker_backend, restored_firecracker_backend,
    cordon_cold_backend, cordon_backend, cordon_crowded_backend, cordon_named_backend,
    cordon_ended_backend, cordon_baseline_backend;
extern const struct backend *const backends[BACKEND_COUNT];

/* Its entry in the results, whose `state` is "ready" if it can be tried here. */
json_t *backend_survey(const struct backend *backend);

struct box *box_new(struct site *site, const struct backend *backend, enum root root,
                    enum network network);
/* Ends it, and removes all that it had. */
void box_free(struct box **box);
#define AUTO_BOX __attribute__((cleanup(box_free)))

/* `echo hello` in a new sandbox, in three steps, of which the first is not to be timed. */
bool box_prepare(struct box *box, struct launch *launch, struct error *error);
bool box_start(struct box *box, const struct launch *launch, struct error *error);
bool box_finish(struct box *box, struct error *error);
bool check_hello(struct buffer *printed, struct error *error);

/* Of a sandbox that has been started. */
bool box_await_driver(struct box *box, struct error *error);

/* Starts the sandbox with the driver in it, and waits until that answers. */
bool box_serve(struct box *box, struct error *error);
/* Starts the sandbox, has it run one command, and leaves it with nothing to do. */
bool box_idle(struct box *box, struct error *error);
/* Sends a request. The answer must end with `expected`, as whole words. */
PRINTF_LIKE(4)
bool box_ask(struct box *box, const char *expected, struct error *error, const char *format, ...);
/* Copies so many MiB between a file of the host and "copied" in the work folder. */
bool box_copy(struct box *box, const char *path, uint64_t size, bool inward, struct error *error);

/* Where a VM of another VMM finds its writable disk. */
#define DISK_PATH "/proc/self/fd/3"

/* Cordon's kernel arguments, for the empty policy. */
struct machine cordons_machine(void);

/* Gives a serving VM that disk. */
bool box_add_disk(struct box *box, struct launch *launch, struct error *error);

bool cordon_start(struct box *box, struct error *error);
bool cordon_copy(struct box *box, const char *host, const char *guest, bool inward,
                 struct error *error);
/* Serves its work folder, and adds QEMU's options for that. */
bool box_start_virtiofsd(struct box *box, struct launch *qemu, struct error *error);
