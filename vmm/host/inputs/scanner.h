/* Runs cordon-scan on one input's files. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/jail/helper.h"
#include "lib/protocol/scan.h"

struct scanner {
    struct helper helper;
    int files, hits;
    struct buffer unsent;
};

#define SCANNER(name) \
    __attribute__((cleanup(scanner_end))) struct scanner name = {NO_HELPER, -1, -1, {0}}

/* `secrets` may be NULL. */
bool scanner_start(struct scanner *scanner, const struct string_list *secrets,
                   struct waivers waivers, struct error *error);
/* Begins a file, or with no path a link. Its bytes are then added to `unsent`. */
void scanner_add(struct scanner *scanner, const char *path, uint64_t size);
/* Sends those, if they are many. */
bool scanner_send(struct scanner *scanner, struct error *error);
/* After the last file. The hits can then be taken one by one. */
bool scanner_finish(struct scanner *scanner, struct error *error);
bool scanner_next_hit(struct scanner *scanner, struct scan_hit *hit);
void scanner_end(struct scanner *scanner);
