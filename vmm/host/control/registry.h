/* The sandboxes that last. Each has a folder by its name, which its supervisor keeps locked for as
 * long as it lives, however it dies. So no process id is ever believed. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

#define ENTRY_SOCKET "socket"
#define ENTRY_LOG "log"
#define ENTRY_OLDER_LOG "log.1"

enum { ENTRY_FORMAT = 1 };

/* -1 on failure. */
int registry_open(struct error *error);
bool registry_check_name(const char *name, struct error *error);
/* A new string: `stem`, cut to fit, with a random ending. */
char *registry_invent_name(const char *stem);

/* For a supervisor: makes, opens and locks the folder, in place of a sandbox that has ended. -1 on
 * failure. */
int entry_claim(int registry, const char *name, struct error *error);
/* Takes ownership of `fields`. */
bool entry_publish(int entry, json_t *fields, struct error *error);
/* Removes the caller's own, and may close it. */
void entry_release(int registry, const char *name, int *entry);

/* What was published, with the `state` that is true now: `ended` with a `result`, or `gone`, if it
 * has no supervisor. NULL with errno on failure: ENOENT if there is no such sandbox. */
json_t *entry_read(int registry, const char *name);
bool entry_is_over(const json_t *entry);
/* Does nothing to one that has a supervisor. Returns whether it removed it. */
bool entry_remove_if_over(int registry, const char *name);

/* The files of an entry. */
#define ENTRY_FILE "sandbox.json"
#define ENTRY_DRAFT ENTRY_FILE ".new"
/* Room for the result, which must be told even if the disk has filled up since. */
#define ENTRY_RESERVE "reserve"
