/* The shares that are being served, and what the guest has put into each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/protocol/share.h"

struct share {
    struct share_settings settings;
    bool is_surveyed, is_removed;
    bool is_watched;
    uid_t uid; /* who owns its files in the guest, unless it keeps their owners */
    gid_t gid;
    int lock;               /* its top folder, if it is guarded and writable; else -1 */
    uint64_t size, entries; /* by how much the guest has made it grow */
    uint64_t written, made, removed;
};

/* The folder that holds each share under its key. */
extern int shares_folder;

/* Takes the settings. */
struct share *share_add(struct share_settings *settings);
/* NULL if there is none, or it is removed. */
struct share *share_find(const char *key);
/* Between two requests: has each new one surveyed, and each removed one dropped and freed. */
void shares_tend(void (*survey)(struct share *), void (*drop)(const struct share *));

/* Gives room back. What the guest removes of the host's earns it no more than it had at first. */
void share_release(struct share *share, uint64_t size, uint64_t entries);
