/* Asks a sandbox's supervisor for something. Each request has a connection of its own. */
#pragma once

#include "host/control/connection.h"

/* On a connection that is open. `fields`, which may be NULL, and the descriptors stay the caller's.
 */
bool control_send(struct connection *connection, const char *request, json_t *fields,
                  const int *fds, size_t fd_count, struct error *error);
/* The same, to the sandbox of that name. Takes ownership of `fields`. */
bool control_request(struct connection *connection, const char *name, const char *request,
                     json_t *fields, const int *fds, size_t fd_count, struct error *error);
/* Takes ownership of an answer, and returns it if it is not a refusal. No answer means that the
 * supervisor has left, and the error then says how. */
json_t *control_check(json_t *answer, const char *name, struct error *error);
/* Both of those, around the wait for the answer. NULL on failure. */
json_t *control_ask(struct connection *connection, const char *name, const char *request,
                    json_t *fields, struct error *error);
/* The same, where only success matters. */
bool control_tell(const char *name, const char *request, json_t *fields, struct error *error);

/* Replaces each name that is a group's, and no sandbox's, by those of its members. */
void control_expand_groups(struct string_list *names);

/* The sandbox's entry (registry.h), once a supervisor that has hung up has quite gone. NULL if
 * there is none. Either way, the error says why the sandbox cannot be used. */
json_t *control_explain_absence(const char *name, struct error *error);
