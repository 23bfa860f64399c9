/* What a sandbox has changed on its disk, as a fresh guest reads it. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"
#include "lib/formats/snapshot.h"

struct examination {
    const struct snapshot *subject;
    int earlier_disk; /* -1 to compare with its start */
    const char *form; /* as in lib/protocol/changes.h; a patch or a tar stream goes to stdout */
};

/* Returns a list of the changes, or NULL. */
json_t *examine(const struct examination *examination, struct error *error);

/* What the audit log keeps of that list. */
json_t *changes_summarise(const json_t *changes);

void changes_print(const json_t *changes);
