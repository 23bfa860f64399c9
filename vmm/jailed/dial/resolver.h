/* Questions to the host's name servers. A name is asked as it is, with no search domain. */
#pragma once

#include "jailed/dial/destination.h"

struct lookup {
    bool is_done;
    const char *failure; /* if it found no address */
    struct address_list addresses;
    sa_family_t family;
    void (*wake)(void *owner);
    void *owner; /* NULL once it is abandoned */
};

/* Reads resolv.conf. Returns a descriptor that is readable when there is work, or -1. */
int resolver_open(bool is_elsewhere, struct error *error);
int64_t resolver_deadline(void);
void resolver_work(void);

/* Calls `wake` when it is done, which may be at once. */
struct lookup *lookup_start(const char *name, sa_family_t family, void (*wake)(void *),
                            void *owner);
/* Done or not. */
void lookup_free(struct lookup *lookup);
