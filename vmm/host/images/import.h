/* One import, pull or build, from its user's side: its work folder, its progress on stderr, and the
 * signals that cut it short. Those are held back until the work folder is gone. */
#pragma once

#include <signal.h>

#include "host/images/store_writer.h"
#include "lib/base/text.h"
#include "lib/jail/helper.h"

struct import {
    char *name; /* canonical */
    bool quiet;
    struct waivers waivers;
    struct store_work work;
    json_t *record; /* complete once the image is stored */
    int signals;
    sigset_t earlier_mask; /* a build pulls its bases in imports of their own */
    int64_t next_progress;
    char step[128];
    bool line_is_open;
};

#define IMPORT(variable) \
    __attribute__((cleanup(import_end))) struct import variable = {.work.folder = -1, .signals = -1}

/* Only what is pulled may have a digest in its name. */
bool import_begin(struct import *import, const char *name, bool pulled, struct error *error);
/* The same with no name, for what stores nothing. */
bool import_begin_work(struct import *import, struct error *error);
/* If a signal has come, this is where it ends the process. */
void import_end(struct import *import);

/* Waits until `fd` can be read. Fails if a signal has come. With -1, only checks for that. */
bool import_await(struct import *import, int fd, struct error *error);

/* A total of 0 is unknown. */
void import_show_progress(struct import *import, const char *step, uint64_t done, uint64_t total);
/* Makes way for other lines. */
void import_clear_progress(struct import *import);

/* For people to read: "1.5G". */
struct size_text rounded_size(uint64_t bytes);
