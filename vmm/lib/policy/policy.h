/* A policy: all that a sandbox is given. docs/policy.md is the reference. */
#pragma once

#include "lib/policy/network.h"
#include "lib/policy/tripwires.h"
#include "lib/policy/units.h"
#include "lib/protocol/keys.h"

enum { POLICY_SECTIONS_MAX = 64 }; /* of each named kind */

#define POLICY_MEMORY_MIN (64 * MIB)
#define POLICY_MEMORY_MAX (256 * GIB)
#define POLICY_DISK_MIN (16 * MIB)
#define POLICY_DISK_MAX TIB

struct ini_file {
    char *path;   /* as the user gave it */
    char *folder; /* absolute; where its relative paths start */
    struct buffer text;
};

/* Each is the most in a second, or 0 for no limit. */
struct policy_rates {
    uint64_t disk_bytes;
    uint64_t disk_operations;
    uint64_t network_bytes;
};

struct policy_input {
    char *name;
    unsigned line;
    char *from;
    char *path;
    char *owner; /* NULL: the task's user */
    struct string_list exclude;
    struct string_list allow;
    enum git_history history;
};

struct policy_share {
    char *name;
    unsigned line;
    char *from;
    char *path;
    char *owner; /* NULL: the task's user */
    bool is_writable;
    struct string_list exclude, allow, protect, unprotect;
    uint64_t size; /* these two cap what the task adds */
    uint32_t entries;
};

struct policy_output {
    char *name;
    unsigned line;
    char *path;    /* one of these */
    char *changes; /* two is set */
    char *to;
    uint64_t size;
};

struct policy_expose {
    char *name;
    unsigned line;
    uint32_t port;
};

/* Host paths are absolute, and after policy_check_paths free of symlinks. */
struct policy {
    struct ini_file file; /* its path is NULL for the empty policy */
    char *image;
    char *hostname; /* as it was written; may be NULL */
    uint32_t cpus;
    uint64_t memory;
    uint64_t disk;
    char *kernel;  /* NULL: Cordon's own */
    char *modules; /* that kernel's; may be NULL */
    bool has_baseline_cpu;
    bool shares_templates;
    int64_t time_limit;    /* 0: none */
    uint64_t output_limit; /* 0: none */
    struct policy_rates rates;
    struct policy_input *inputs;
    size_t input_count;
    bool inputs_are_held; /* by a snapshot, so that they have no `from` */
    struct policy_share *shares;
    size_t share_count;
    bool has_share_device; /* a container's machine or a snapshot's may have it without any */
    struct policy_output *outputs;
    size_t output_count;
    struct policy_expose *exposes;
    size_t expose_count;
    struct network_policy network;
    struct tripwire_policy tripwires;
};

#define AUTO_POLICY __attribute__((cleanup(policy_free)))

/* The empty policy. */
struct policy policy_default(void);
void policy_free(struct policy *policy);
void policy_share_free(struct policy_share *share);
/* Fails if no section may be added to `count` of its kind. */
bool section_has_room(size_t count, struct error *error);

/* Checks the host paths against what is there now. No output may hold, or lie in, any of
 * `reserved`, a list of resolved paths that are Cordon's own. */
bool policy_check_paths(struct policy *policy, const struct string_list *reserved,
                        struct error *error);

/* NULL if there is none by that name. */
const struct policy_input *policy_find_input(const struct policy *policy, const char *name);
bool policy_has_link(const struct policy *policy, const char *name);
/* By its name or, failing that, its port. NULL if there is none. */
const struct policy_expose *policy_find_expose(const struct policy *policy, const char *name);
/* Whether `to` names the patch itself, and not a folder for it. */
bool policy_output_is_file(const struct policy_output *output);
