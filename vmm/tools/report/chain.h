/* Checks a log's chain in one pass, and says what was done to one that is broken. */
#pragma once

#include <limits.h>

#include "lib/base/digest.h"
#include "lib/formats/signature.h"
#include "tools/report/reader.h"

enum { CHAIN_FAULTS_MAX = 100 };

enum chain_fault_kind {
    CHAIN_NO_FAULT,
    CHAIN_UNREADABLE,
    CHAIN_FORMAT,
    CHAIN_EDITED,
    CHAIN_REHASHED,
    CHAIN_DROPPED,
    CHAIN_REORDERED,
    CHAIN_DUPLICATED,
    CHAIN_SPLICED,
    CHAIN_APPENDED,
    CHAIN_CUT,
    CHAIN_FORGED,
    CHAIN_UNSIGNED,
};

/* Of `count` records or lines in a row. */
struct chain_fault {
    enum chain_fault_kind kind;
    json_int_t line, seq, count;
};

struct chain {
    char run[AUDIT_NAME_MAX + 1];
    json_int_t records;
    json_int_t next; /* the `seq` that is due */
    struct digest head;
    struct key_text key; /* that has signed it; or empty */
    json_int_t signed_records;
    json_int_t strays; /* lines since the head, each of which may stand where a record was */
    json_t *members;   /* whether each has ended, by name; "" is a sandbox that is in no group */
    json_t *anchors;   /* by each hash that was kept elsewhere: its record's place, or null */
    struct chain_fault faults[CHAIN_FAULTS_MAX];
    size_t fault_count;
    json_int_t more_faults;
};

#define CHAIN(name) __attribute__((cleanup(chain_free))) struct chain name = chain_new()

struct chain chain_new(void);
/* Requires a record with this hash. Call it before the first line. */
void chain_expect(struct chain *chain, const struct digest *hash);
/* Returns the name of what is wrong with this very line, or NULL. */
const char *chain_add(struct chain *chain, const struct audit_line *line);
/* Whether every sandbox that has a record so far has its `end`. */
bool chain_has_ended(const struct chain *chain);
/* Once, after the last line. docs/audit-commands.md has the fields. */
json_t *chain_verdict(struct chain *chain, const struct audit_reader *reader);
void chain_free(struct chain *chain);
