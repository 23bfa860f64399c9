/* The parts of cordon-step's stdin; see lib/protocol/build.h. */
#pragma once

#include <archive.h>
#include <jansson.h>
#include <stdint.h>

#include "lib/base/buffer.h"

/* Goes on to the next part. False at the end. */
bool part_begin(void);
/* Each takes the whole of the next part. */
bool part_read(struct buffer *content, struct error *error);
json_t *part_read_json(struct error *error);
bool part_write_to(int file, struct error *error);
/* A reader of the part that has been begun, as a plain tar stream. */
struct archive *part_as_tar(void);

/* An object's text under `key`; "" if it has none. */
const char *text_at(const json_t *object, const char *key);
