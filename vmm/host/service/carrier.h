/* Carries structures across an exec, to another program of the same build. One function describes
 * each structure for both ways: it is copied whole, and then each pointer and descriptor in it is
 * named. So one that is forgotten is a crash, and never a limit that is dropped in silence. */
#pragma once

#include <jansson.h>

#include "lib/policy/policy.h"

struct carrier {
    bool is_packing;
    struct buffer bytes;
    struct cursor rest; /* while unpacking */
};

#define CARRY(carrier, value) carry_bytes(carrier, &(value), sizeof(value))
/* Carries the elements whole, and then visits each. */
#define FOR_EACH_CARRIED(carrier, item, array, count) \
    for (typeof(array)(item) = (array) = carry_array(carrier, array, (count) * sizeof *(array)); \
         (item) < (array) + (count); (item)++)

void carry_bytes(struct carrier *carrier, void *bytes, size_t size);
void *carry_array(struct carrier *carrier, void *array, size_t size);
/* These take what has been copied as a part of its structure. Each list ends with NULL. */
void carry_texts(struct carrier *carrier, ...) __attribute__((sentinel));
void carry_lists(struct carrier *carrier, ...) __attribute__((sentinel));
void carry_descriptors(struct carrier *carrier, const int *fds, size_t count);
void carry_json(struct carrier *carrier, json_t **value);
void carry_tripwires(struct carrier *carrier, struct tripwire_policy *tripwires);
/* This one copies the structure too. */
void carry_policy(struct carrier *carrier, struct policy **policy);

/* Becomes that program, whose one argument leads to what was packed. Returns only on failure. */
void carrier_execute(struct carrier *carrier, const char *program, struct error *error);
/* In that program. It ends it if there is nothing to unpack, or if the second finds that what there
 * was is another build's. */
void carrier_arrive(struct carrier *carrier, char **words);
void carrier_finish(struct carrier *carrier);
