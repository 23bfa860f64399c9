#include "tools/report/reader.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/digest.h"
#include "lib/formats/json.h"

enum { CHUNK = 16384 };

json_int_t audit_number(const json_t *object, const char *key)
{
    json_int_t number = json_integer_value(json_object_get(object, key));
    return MAX(number, 0);
}

bool audit_is(const json_t *object, const char *key, const char *text)
{
    return strcmp(record_text(object, key), text) == 0;
}

int64_t audit_time(const json_t *record)
{
    struct tm calendar = {0};
    const char *rest = strptime(record_text(record, "time"), "%Y-%m-%dT%H:%M:%S.", &calendar);
    if (!rest)
        return 0;
    int64_t time = timegm(&calendar);
    for (int digit = 0; digit < 6; digit++)
        time = time * 10 + (isdigit((unsigned char)*rest) ? *rest++ - '0' : 0);
    return MAX(time, 0);
}

json_int_t audit_sum(json_int_t one, json_int_t other)
{
    return one > INT64_MAX - other ? INT64_MAX : one + other;
}

void audit_add(json_t *object, const char *key, json_int_t amount)
{
    json_object_set_new(object, key, json_integer(audit_sum(audit_number(object, key), amount)));
}

/* A supervisor keeps its log locked. The lock of one in the emulated host cannot be seen from
 * outside, but that host's file server has the log open for writing, which rules out a lease. */
static bool has_writer(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return true;
    flock(fd, LOCK_UN);
    /* If the lease is broken in the moment that we hold it, the signal must be a harmless one. */
    if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

void audit_reader_look(struct audit_reader *reader)
{
    off_t size = lseek(reader->fd, 0, SEEK_END);
    /* A run may be about to take an empty file, and our lock or lease would turn it away. */
    reader->has_writer = size > 0 && has_writer(reader->fd);
    if (size > 0)
        size = lseek(reader->fd, 0, SEEK_END);
    if (size < 0)
        reader->cause = errno;
    else
        reader->size = (uint64_t)size;
}

bool audit_reader_open(struct audit_reader *reader, const char *path, struct error *error)
{
    struct stat status;
    reader->path = path;
    reader->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (reader->fd < 0 || fstat(reader->fd, &status) < 0)
        return fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is not a plain file; name one audit log", path);
    audit_reader_look(reader);
    return true;
}

/* A value takes a hundred times more memory than the bytes that spell it. */
static bool has_too_many_values(const char *text, size_t size)
{
    size_t values = 0;
    bool quoted = false;
    for (size_t i = 0; size > AUDIT_VALUES_MAX && i < size; i++) {
        quoted ^= text[i] == '"';
        values += !quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{');
        i += text[i] == '\\';
    }
    return values > AUDIT_VALUES_MAX;
}

static bool is_record(const json_t *value)
{
    static const char *const names[] = {"time", "run", "event", "prev", "hash"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t length = json_string_length(json_object_get(value, names[i]));
        if (length == 0 || length > AUDIT_NAME_MAX)
            return false;
    }
    const json_t *seq = json_object_get(value, "seq");
    return json_is_integer(json_object_get(value, "format")) && json_is_integer(seq) &&
           json_integer_value(seq) >= 0 && json_integer_value(seq) < INT64_MAX / 2 &&
           json_string_length(json_object_get(value, "sandbox")) <= AUDIT_NAME_MAX;
}

/* The hash must end the line: a field after it would be covered by nothing. */
static bool is_intact(const char *text, size_t size, const json_t *record)
{
    const char *hash = record_text(record, "hash");
    AUTO_FREE char *tail =
        heap_format(json_object_get(record, "signature")
                        ? ",\"hash\":\"%s\",\"key\":\"%s\",\"signature\":\"%s\"}"
                        : ",\"hash\":\"%s\"}",
                    hash, record_text(record, "key"), record_text(record, "signature"));
    size_t length = strlen(tail);
    return size >= length && memcmp(text + size - length, tail, length) == 0 &&
           strcmp(hash, digest_of(text, size - length).hex) == 0;
}

static void take_line(struct audit_reader *reader, const char *text, size_t size)
{
    struct audit_line *line = &reader->line;
    json_decref(line->record);
    *line = (struct audit_line){.number = line->number + 1, .size = size};
    size -= size > 0 && text[size - 1] == '\r';
    if (reader->overlong || size > AUDIT_LINE_MAX || has_too_many_values(text, size))
        return;
    json_auto_t *value = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    if (is_record(value)) {
        line->record = json_incref(value);
        line->intact = is_intact(text, size, value);
    }
}

static bool read_more(struct audit_reader *reader)
{
    if (reader->offset >= reader->size || reader->cause)
        return false;
    size_t wanted = MIN(reader->size - reader->offset, CHUNK);
    if (!read_exact_at(reader->fd, buffer_reserve(&reader->pending, wanted), wanted,
                       reader->offset)) {
        reader->cause = errno;
        return false;
    }
    if (reader->hasher)
        hasher_add(reader->hasher, buffer_bytes(&reader->pending) + reader->pending.length, wanted);
    reader->pending.length += wanted;
    reader->offset += wanted;
    return true;
}

const struct audit_line *audit_reader_next(struct audit_reader *reader)
{
    struct buffer *pending = &reader->pending;
    do {
        const char *text = (const char *)buffer_bytes(pending);
        const char *end = memchr(text + reader->searched, '\n', pending->length - reader->searched);
        if (end) {
            take_line(reader, text, (size_t)(end - text));
            buffer_consume(pending, (size_t)(end - text) + 1);
            reader->searched = 0;
            reader->overlong = false;
            return &reader->line;
        }
        if (pending->length > AUDIT_LINE_MAX || reader->overlong) {
            buffer_consume(pending, pending->length);
            reader->overlong = true;
        }
        reader->searched = pending->length;
    } while (read_more(reader));
    return NULL;
}

/* The offset just past the last newline before `end`; 0 if there is none within a line's reach. */
static uint64_t start_of_line(const struct audit_reader *reader, uint64_t end)
{
    char chunk[4096];
    for (uint64_t at = end; at > 0 && end - at <= AUDIT_LINE_MAX;) {
        size_t size = MIN(at, sizeof chunk);
        at -= size;
        if (!read_exact_at(reader->fd, chunk, size, at))
            break;
        const char *newline = memrchr(chunk, '\n', size);
        if (newline)
            return at + (uint64_t)(newline - chunk) + 1;
    }
    return 0;
}

const struct audit_line *audit_reader_last(struct audit_reader *reader)
{
    uint64_t end = start_of_line(reader, reader->size);
    if (end == 0)
        return NULL;
    reader->offset = start_of_line(reader, end - 1);
    buffer_consume(&reader->pending, reader->pending.length);
    reader->searched = 0;
    reader->overlong = false;
    return end - reader->offset > AUDIT_LINE_MAX ? NULL : audit_reader_next(reader);
}

bool audit_reader_has_rest(const struct audit_reader *reader)
{
    return reader->pending.length > 0 || reader->overlong;
}

bool audit_reader_check(const struct audit_reader *reader, struct error *error)
{
    if (reader->cause == ENODATA || reader->offset > reader->size)
        return fail(error, "%s was cut short while it was being read", reader->path);
    errno = reader->cause;
    return !reader->cause || fail_errno(error, "cannot read %s", reader->path);
}

void audit_reader_close(struct audit_reader *reader)
{
    descriptor_close(&reader->fd);
    buffer_free(&reader->pending);
    json_decref(reader->line.record);
    reader->line.record = NULL;
}
