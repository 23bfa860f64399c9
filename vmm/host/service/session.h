/* What the kinds of request share. A session is one connection, and the request that it carries. */
#pragma once

#include "host/control/connection.h"
#include "host/sandbox/run.h"
#include "host/service/journal.h"

struct session;

struct service {
    struct run run;
    const struct request_kind *const *kinds; /* ends with NULL */
    int registry;
    int entry;
    int listener;
    struct journal journal;
    struct session *sessions;
    size_t session_count;
    struct detached *detached; /* the latest */
    int64_t started;           /* by the wall clock */
    int64_t expires;           /* 0 if its owner has set no time */
    bool expiry_pauses;
};

struct request_kind {
    const char *name;
    const char *const *keys; /* the fields that it may have; ends with NULL */
    size_t fds_least, fds_most;
    bool needs_guest; /* so it is refused while the sandbox is paused or ending */
    /* Answers, or leaves that to `advance`. The descriptors that it does not take are closed. */
    bool (*begin)(struct session *, const json_t *request, struct error *);
    /* The rest are for a request that lasts. Any may be NULL. */
    void (*watch)(const struct session *, struct turn *);
    void (*hear)(struct session *, const json_t *message);
    /* Called before each wait. It notices that the client has left or the sandbox is ending, and
     * returns false once it has nothing left to do. */
    bool (*advance)(struct session *);
};

struct session {
    struct session *next;
    struct service *service;
    struct sandbox *sandbox;
    struct connection connection;
    const struct request_kind *kind; /* NULL until the request has come */
    bool active;                     /* its `advance` has more to do */
    bool answered;
    bool stays_open; /* until the client or the sandbox has gone */
    union {
        struct {
            struct command command;
            bool detached;
        };
        struct {
            struct remote_job job;
            int socket;
        };
    };
};

extern const struct request_kind exec_kind, copy_in_kind, copy_out_kind, forward_kind, connect_kind,
    pause_kind, resume_kind, egress_kind, stop_kind, snapshot_kind, record_kind, logs_kind,
    job_kind, expire_kind, rollback_kind;

/* All of those; ends with NULL. */
extern const struct request_kind *const usual_kinds[];

/* Reads the first line of a connection. */
void session_take_request(struct session *session, const json_t *request);
/* Takes ownership of `fields`, which may be NULL. Only the first answer counts. */
void session_answer(struct session *session, json_t *fields);
void session_refuse(struct session *session, const struct error *error);
bool session_malformed(const char *field, struct error *error);

/* Ends or pauses it, as the request `expire` said to. */
void service_expire(struct service *service);
bool service_is_ending(const struct service *service);
/* Sets the outcome, unless the sandbox is ending already. */
void service_end(struct service *service, struct outcome outcome);
/* What work that was under way ends with. */
struct outcome service_outcome_for_jobs(const struct service *service);
