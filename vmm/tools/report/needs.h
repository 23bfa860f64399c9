/* What runs asked of the network, as their logs have it. Every name and path in it is a guest's. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "lib/base/heap.h"

/* Of one host and port. */
struct need {
    char *host; /* canonical, or an address */
    uint16_t port;
    json_t *rule;                            /* that decided it, from its log's `start`; or NULL */
    uint64_t lookups, refusals, connections; /* the first two were denied */
    uint64_t requests, denied_requests;
    bool is_guests_word;
    bool clones_git, has_websocket;
    struct string_list methods;
    struct string_list paths;    /* normal */
    struct string_list examples; /* of requests, the denied ones first */
};

struct needs {
    struct need *items;
    size_t count;
    json_t *remarks; /* how often each thing happened that no rule would mend */
};

bool needs_read(struct needs *needs, const char *log, struct error *error);
void needs_free(struct needs *needs);
/* A new string: [egress] sections that meet them, with comments. */
char *needs_as_rules(const struct needs *needs);
