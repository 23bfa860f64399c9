/* The sandboxes that a name stands for: itself, or the members of a group that still run. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"
#include "lib/formats/snapshot.h"

struct gathering {
    bool is_group;
    struct gathered {
        char *name;
        json_t *description; /* its supervisor's answer to `describe` */
        struct snapshot snapshot;
    } * members; /* in the order of their start */
    size_t count;
};

#define GATHERING(name) __attribute__((cleanup(gathering_free))) struct gathering name = {0}

/* A lone sandbox that is only saved needs no description, as its snapshot comes with one. */
bool gathering_open(struct gathering *gathering, const char *name, bool is_only_saved,
                    struct error *error);
void gathering_free(struct gathering *gathering);

/* Gives each its snapshot. No member of a group runs between its own save and the last one's, so
 * none has acted on what another does not remember sending. `fields` are the request's. */
bool gathering_save(struct gathering *gathering, json_t *fields, struct error *error);

/* Gives each its own checkpoint instead. */
bool gathering_recall(struct gathering *gathering, const char *tag, struct error *error);

/* After gathering_recall: puts each back there. */
bool gathering_roll_back(const struct gathering *gathering, const char *tag, struct error *error);
