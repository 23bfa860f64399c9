/* Finding an image among the files of an OCI layout or of `docker save`. */
#pragma once

#include <jansson.h>

#include "jailed/import/tree.h"
#include "lib/protocol/import.h"

struct blob {
    struct content *content;
    struct digest digest; /* empty if nothing says what it should be */
};

struct bundle {
    json_t *config; /* its digest has been checked */
    struct blob layers[IMPORT_LAYERS_MAX];
    size_t layer_count;
};

/* If not, the files are themselves a root. */
bool is_bundle(struct tree *files);
/* `ref` chooses among several images; it is "" if the user gave none. */
bool bundle_open(struct bundle *bundle, struct tree *files, const char *ref, struct error *error);

/* Reads "sha256:HEX". */
bool digest_from_json(const json_t *text, struct digest *digest, struct error *error);
