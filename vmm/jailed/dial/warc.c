#include "jailed/dial/warc.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

#define OPENING "WARC/1.1\r\n"
#define GAP "\r\n\r\n"
#define KEY_FIELD "Cordon-Request-Key"

enum { HEADER_MAX = 128 * 1024, RESPONSES_MAX = 1000000, BLOCK = 256 * 1024 };

static char *new_id(void)
{
    uint8_t random[16];
    char hex[2 * sizeof random + 1];
    INVARIANT(getrandom(random, sizeof random, 0) == sizeof random);
    text_hex(hex, random, sizeof random);
    return heap_format("<urn:uuid:%.8s-%.4s-4%.3s-8%.3s-%.12s>", hex, hex + 8, hex + 13, hex + 17,
                       hex + 20);
}

static bool put_start(int file, const char *type, const char *id, const char *address,
                      const char *field, const struct buffer *head, uint64_t body_size)
{
    char date[32];
    struct tm calendar = calendar_of(clock_read(CLOCK_REALTIME));
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", &calendar);
    AUTO_FREE char *header = heap_format(
        OPENING
        "WARC-Type: %s\r\nWARC-Record-ID: %s\r\nWARC-Date: %s\r\nWARC-Target-URI: %s\r\n%s\r\n"
        "Content-Type: application/http;msgtype=%s\r\nContent-Length: %" PRIu64 GAP,
        type, id, date, address, field, type, head->length + body_size);
    return write_all(file, header, strlen(header)) &&
           write_all(file, buffer_bytes(head), head->length);
}

static bool put_stretch(int file, int spool, struct stretch stretch)
{
    static uint8_t block[BLOCK];
    for (uint64_t done = 0, step; done < stretch.size; done += step) {
        step = MIN(stretch.size - done, sizeof block);
        if (!read_exact_at(spool, block, step, stretch.offset + done) ||
            !write_all(file, block, step))
            return false;
    }
    return true;
}

static bool put_records(int file, int spool, const struct warc_exchange *exchange)
{
    AUTO_FREE char *request_id = new_id(), *response_id = new_id();
    AUTO_FREE char *tie = heap_format("WARC-Concurrent-To: %s", response_id),
                   *key = heap_format(KEY_FIELD ": %s", exchange->key.hex);
    uint64_t size = 0;
    for (size_t i = 0; i < exchange->body_count; i++)
        size += exchange->body[i].size;
    bool is_put =
        put_start(file, "request", request_id, exchange->address, tie, exchange->request_head, 0) &&
        write_all(file, GAP, strlen(GAP)) &&
        put_start(file, "response", response_id, exchange->address, key, exchange->response_head,
                  size);
    for (size_t i = 0; is_put && i < exchange->body_count; i++)
        is_put = put_stretch(file, spool, exchange->body[i]);
    return is_put && write_all(file, GAP, strlen(GAP));
}

/* The members of a group write to one file. */
bool warc_append(int file, int spool, const struct warc_exchange *exchange)
{
    off_t before = flock(file, LOCK_EX) < 0 ? -1 : lseek(file, 0, SEEK_END);
    bool is_put = before >= 0 && put_records(file, spool, exchange);
    int cause = errno;
    if (!is_put && before >= 0)
        (void)!ftruncate(file, before);
    flock(file, LOCK_UN);
    errno = cause;
    return is_put;
}

static bool read_header(int file, uint64_t offset, uint64_t left, struct buffer *header)
{
    for (size_t size = 1024; size <= HEADER_MAX; size *= 2) {
        header->length = 0;
        if (!read_exact_at(file, buffer_reserve(header, size), MIN(size, left), offset))
            return false;
        header->length = MIN(size, left);
        const char *text = buffer_text(header), *end = strstr(text, GAP);
        if (end) {
            header->length = (size_t)(end - text) + strlen(GAP);
            return strncmp(text, "WARC/1.", strlen("WARC/1.")) == 0;
        }
    }
    return false;
}

/* A new string; empty if there is no such field. */
static char *field_of(struct buffer *header, const char *name)
{
    AUTO_FREE char *start = heap_format("\r\n%s:", name);
    const char *found = strcasestr(buffer_text(header), start),
               *value = found ? skip_blanks(found + strlen(start)) : "";
    return heap_format("%.*s", (int)strcspn(value, "\r"), value);
}

static int by_key_and_place(const void *left, const void *right)
{
    const struct warc_response *one = left, *other = right;
    return strcmp(one->key.hex, other->key.hex)
               ?: (one->message.offset > other->message.offset) -
                      (one->message.offset < other->message.offset);
}

bool warc_read_index(int file, struct warc_index *index, struct error *error)
{
    AUTO_BUFFER struct buffer header = {0};
    uint64_t size = (uint64_t)MAX(lseek(file, 0, SEEK_END), 0);
    for (uint64_t offset = 0, records = 0; offset < size; records++) {
        bool has_header = read_header(file, offset, size - offset, &header);
        AUTO_FREE char *length_text = field_of(&header, "Content-Length"),
                       *key = field_of(&header, KEY_FIELD);
        char *end;
        uint64_t length = strtoull(length_text, &end, 10), left = size - offset - header.length;
        if (!has_header || !isdigit((unsigned char)*length_text) || *end || length > left ||
            left - length < strlen(GAP))
            return fail(error,
                        "the recording is damaged, or is no plain WARC file, at byte %" PRIu64
                        "; give one that --record wrote, unpacked",
                        offset);
        if (records >= 2 * (uint64_t)RESPONSES_MAX)
            return fail(error, "the recording has more than %d responses; record less",
                        RESPONSES_MAX);
        struct warc_response response = {.message = {offset + header.length, length}};
        if (digest_parse(key, &response.key))
            *ARRAY_PUSH(index->responses, index->count) = response;
        offset += header.length + length + strlen(GAP);
    }
    if (index->count > 0)
        qsort(index->responses, index->count, sizeof *index->responses, by_key_and_place);
    return true;
}

const struct stretch *warc_next_response(struct warc_index *index, const struct digest *key)
{
    size_t first = 0;
    for (size_t end = index->count, middle; first < end;) {
        middle = first + (end - first) / 2;
        if (strcmp(index->responses[middle].key.hex, key->hex) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    if (first == index->count || strcmp(index->responses[first].key.hex, key->hex) != 0)
        return NULL;
    size_t next = first + index->responses[first].served;
    if (next + 1 < index->count && strcmp(index->responses[next + 1].key.hex, key->hex) == 0)
        index->responses[first].served++;
    return &index->responses[next].message;
}
