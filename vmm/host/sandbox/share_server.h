/* A sandbox's cordon-share, as its supervisor sees it. If it is lost, the sandbox ends. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/loop.h"
#include "lib/jail/helper.h"
#include "lib/protocol/share.h"

struct served_share {
    char key[SHARE_KEY_SIZE];
    char name[256];
    uint32_t users;
    bool owes_totals;
};

struct tripwires;

struct shares {
    struct helper server; /* it has none if the machine lacks the device */
    int requests;         /* the monitor's end */
    struct served_share *served;
    size_t count;

    struct tripwires *tripwires;      /* and through them, the log and the ending */
    char asked_about[SHARE_KEY_SIZE]; /* while a read is held */
    uint64_t refusal_count;
    json_t *refusals; /* in words: the first few that differ */
};

#define NO_SHARES ((struct shares){.server = NO_HELPER, .requests = -1})

struct served_share *shares_find(const struct shares *shares, const char *key);
/* `file` is -1 but for SHARE_ADD. Leaves the cause in errno. */
bool shares_order(const struct shares *shares, unsigned kind, const char *key, int file);
void shares_close(struct shares *shares);
