/* One command in a sandbox, from its audit record to its outcome. Any number may run at once. */
#pragma once

#include "host/sandbox/outcome.h"
#include "host/sandbox/sandbox.h"
#include "lib/protocol/remote_job.h"
#include "lib/protocol/service.h"

struct command_options {
    struct string_list arguments;   /* empty: the image's own */
    struct string_list environment; /* NAME=VALUE, over the image's */
    const char *entrypoint;         /* in place of the image's */
    bool skips_entrypoint;
    const char *folder;
    const char *user;
    bool forward_stdin;
    bool terminal;
    struct terminal_size size;
    bool detached;                          /* for the log: nobody waits for it */
    int64_t timeout;                        /* 0: none */
    const struct service_settings *service; /* makes it PID 1, as an entry point is anyway */
    /* A container's command has only the variables that it is given, and the gateway's. */
    enum container_role role;
    struct cursor container;
    uint32_t umask;
};

void command_options_free(struct command_options *options);
/* A variable's value may be a secret, so only its name is logged. */
json_t *variable_names_json(const struct string_list *environment);

struct command {
    struct sandbox *sandbox;
    struct remote_job job;
    int64_t timeout;
    int64_t began;
    int stop_requests;
    bool cut_short;
    int64_t ends_at; /* once it is cut short */
    struct outcome outcome;
};

/* The descriptors, for stdin, stdout and stderr, stay the caller's. */
bool command_begin(struct command *command, struct sandbox *sandbox,
                   const struct command_options *options, const int fds[STREAM_COUNT],
                   struct error *error);
/* The sandbox itself watches and advances the command's streams. */
void command_watch(const struct command *command, struct turn *turn);
/* Whether it is over, and `outcome` is set. */
bool command_advance(struct command *command);
/* As in Docker, the third signal to stop that a command sits out ends it. */
void command_signal(struct command *command, int number);
/* Kills its whole tree. It is over once its last output has arrived, or soon in any case. */
void command_cut_short(struct command *command, struct outcome outcome);
/* Logs how it ended. */
void command_end(struct command *command);

/* What its user should hear, beside the outcome's reason. Each is NULL if it does not apply. */
char *command_cut_warning(const struct command *command);
char *command_memory_warning(const struct command *command);
