/* Reads an audit log, which anyone may have written, a line at a time and in bounded memory. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "lib/base/buffer.h"
#include "lib/base/digest.h"

/* Above the largest record, which is the largest command with every byte escaped. */
enum { AUDIT_LINE_MAX = 64 << 20, AUDIT_VALUES_MAX = 1000000, AUDIT_NAME_MAX = 255 };

struct audit_line {
    uint64_t number; /* from 1 */
    size_t size;
    /* NULL if the line is not a record. Else it has `format`, `seq`, `time`, `run`, `event`, `prev`
     * and `hash`, each of the right type, and no name among them is past AUDIT_NAME_MAX. */
    json_t *record;
    bool intact; /* its hash is that of its bytes */
};

struct audit_reader {
    const char *path;
    int fd;
    uint64_t offset;
    uint64_t size;         /* at the last look; nothing past it is read */
    bool has_writer;       /* just before that. If not, `size` is final */
    int cause;             /* errno, if reading failed */
    struct hasher *hasher; /* if set, it gets all that is read */
    struct buffer pending;
    size_t searched; /* how much of `pending` has no newline */
    bool overlong;   /* the start of the pending line was dropped */
    struct audit_line line;
};

#define AUDIT_READER(name) \
    __attribute__((cleanup(audit_reader_close))) struct audit_reader name = {.fd = -1}

/* Takes the first look. `path` must outlive the reader. */
bool audit_reader_open(struct audit_reader *reader, const char *path, struct error *error);
/* Learns what has been added since, and whether more may come. */
void audit_reader_look(struct audit_reader *reader);
/* The next whole line, valid until the next call. NULL if there is none, or reading failed. */
const struct audit_line *audit_reader_next(struct audit_reader *reader);
/* Goes to the last whole line, without reading those before it. Line numbers are lost. */
const struct audit_line *audit_reader_last(struct audit_reader *reader);
/* After the last line: whether part of another follows. */
bool audit_reader_has_rest(const struct audit_reader *reader);
bool audit_reader_check(const struct audit_reader *reader, struct error *error);
void audit_reader_close(struct audit_reader *reader);

/* Fields of a record. What is missing or of another type gives 0 or false; so does a number
 * below 0. */
json_int_t audit_number(const json_t *object, const char *key);
bool audit_is(const json_t *object, const char *key, const char *text);
/* Its `time`, in microseconds. */
int64_t audit_time(const json_t *record);
/* Of two such numbers. It stops at the largest. */
json_int_t audit_sum(json_int_t one, json_int_t other);
void audit_add(json_t *object, const char *key, json_int_t amount);
