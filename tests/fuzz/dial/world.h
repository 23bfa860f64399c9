/* All that the dialling half finds around it, in place of the network, the resolver, TLS, the
 * packet half and the supervisor. */
#pragma once

#include "../fuzz.h"
#include "jailed/dial/resolver.h"

/* No request needs its first byte. */
#define SECRET "^s3/cr\"et+Value"
#define OWN_ADDRESS UINT32_C(0xc6336407)

extern struct world {
    struct cursor addresses; /* what lookups yield */
    unsigned failures;       /* how many of the next dials fail */
    bool may_dial_loopback, guest_knows_secret;
    int server; /* the far end of what was dialled, or -1 */
    uint64_t issued, logged;
    int open_count; /* OPEN less CLOSE */
    struct lookup *lookup;
} world;

/* Whether there was one to answer. */
bool world_answer_lookup(void);
