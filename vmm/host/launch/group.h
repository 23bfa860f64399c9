/* Sandboxes that start together. Each has its own supervisor and gateway. What they share is an
 * audit log, and a socket between the gateways of each two that declare the same link. */
#pragma once

#include "host/launch/links.h"

struct member {
    struct policy policy;
    char *name;
    struct membership membership;
};

struct group {
    struct member members[GROUP_MEMBERS_MAX];
    size_t count;
    struct audit_log log;
};

#define AUTO_GROUP __attribute__((cleanup(group_free)))
#define NO_GROUP ((struct group){.log.fd = -1})

/* Once the policies are read: names the members and finds their peers. It opens nothing. */
bool group_arrange(struct group *group, const char *name, struct error *error);
/* Opens the log and the sockets. */
bool group_open(struct group *group, const char *audit_path, struct error *error);
/* Once the members have their ends: each then learns when its peer has ended. */
void group_close_links(struct group *group);
void group_free(struct group *group);
