/* A run's audit log: JSON Lines, each record holding the hash of the one before it.
 * docs/audit.md has the format. */
#pragma once

#include <jansson.h>

#include "lib/base/digest.h"
#include "lib/base/error.h"
#include "lib/formats/signature.h"

enum { AUDIT_FORMAT = 1 };

struct shared_chain;

struct audit_log {
    int fd;
    char *path; /* NULL until the log is open */
    char run_id[32];
    uint64_t count;
    struct digest head;          /* the last record's hash */
    bool broken;                 /* a write failed, so nothing may follow */
    int cause;                   /* its errno */
    int shared_file;             /* -1 unless it is shared */
    struct shared_chain *shared; /* that, mapped at the first write */
    bool signs;
    uint8_t seed[SIGNING_SEED_SIZE];
    int64_t signed_at;  /* or when its first record was written */
    const char *member; /* if set, each record has it as `sandbox` */
};

/* Gives the run its id. */
struct audit_log audit_log_new(void);
/* The file must be new or empty. A NULL path means one in the state folder. */
bool audit_log_open(struct audit_log *log, const char *path, struct error *error);
/* Lets the processes that are forked from here on write to one open log, each through its own copy.
 */
bool audit_log_share(struct audit_log *log, struct error *error);
/* Takes ownership of `fields`. If this fails, the run must not go on. */
bool audit_log_write(struct audit_log *log, const char *event, json_t *fields, struct error *error);
bool audit_log_sync(struct audit_log *log, struct error *error);
/* Fails, and says why, if an earlier write did. */
bool audit_log_check(const struct audit_log *log, struct error *error);
void audit_log_close(struct audit_log *log);
