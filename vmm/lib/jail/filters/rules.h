/* Every system call that a sealed helper may make is in a table of this folder. Any other kills it.
 */
#pragma once

#include <seccomp.h>
#include <stddef.h>

struct rule {
    int call;
    unsigned condition_count;
    struct scmp_arg_cmp conditions[2];
};

/* clang-format off */
#define ALLOW(name) {.call = SCMP_SYS(name)}
#define HAS(argument, mask, value) {argument, SCMP_CMP_MASKED_EQ, mask, value}
#define ALLOW_IF(name, argument, mask, value) {SCMP_SYS(name), 1, {HAS(argument, mask, value)}}
#define ALLOW_IF_BOTH(name, first, second) {SCMP_SYS(name), 2, {first, second}}
#define END {.call = __NR_SCMP_ERROR}
/* clang-format on */

/* A filter allows what either table does. `shared` may be NULL. */
struct filter {
    const char *name;
    const struct rule *rules;
    const struct rule *shared;
};

/* Each ends with a nameless one. */
extern const struct filter monitor_filters[], helper_filters[], packets_filters[], dial_filters[];
