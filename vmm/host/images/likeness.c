#include "host/images/likeness.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "host/images/store.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/mosaic.h"

enum {
    ANCHOR_BITS = 14, /* so there is one in about 16 KiB */
    ANCHOR_GAP_MIN = 2048,
    STRETCH_MIN = 32 << 10,
    SHARED_MIN = 1 << 20,
    /* A blob is kept for as long as any part of it is used, so that must be a fair part. */
    SHARED_PART_MIN = 16,
    OTHERS_MAX = 32,
};

struct anchor {
    uint64_t hash, offset;
};

struct known_anchor {
    struct anchor anchor;
    size_t owner;
};

struct mapped {
    char *name;
    const uint8_t *bytes; /* NULL until it is needed */
    uint64_t size, taken, shared;
    size_t place; /* among the likeness's files; 0 if it is not used */
};

struct search {
    int blobs;
    struct mapped own, *others;
    struct known_anchor *known;
    struct piece *found;
    size_t other_count, known_count, found_count;
};

static bool map(struct mapped *mapped, int file)
{
    struct stat status;
    void *bytes = fstat(file, &status) < 0
                      ? MAP_FAILED
                      : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, file, 0);
    if (bytes == MAP_FAILED)
        return false;
    mapped->bytes = bytes;
    mapped->size = (uint64_t)status.st_size;
    mapped->taken = (uint64_t)status.st_blocks * S_BLKSIZE;
    return true;
}

static int by_hash(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

static void load_anchors(struct search *search)
{
    AUTO_STRINGS struct string_list names = {0};
    list_path(search->blobs, ".", &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_BUFFER struct buffer bytes = {0};
        char *suffix = strrchr(names.items[i], '.');
        if (!suffix || strcmp(suffix, ANCHORS_SUFFIX) != 0 ||
            !read_file(search->blobs, names.items[i], INT32_MAX, &bytes))
            continue;
        *suffix = '\0';
        for (size_t at = 0; at + sizeof(struct anchor) <= bytes.length;
             at += sizeof(struct anchor)) {
            struct known_anchor *known = ARRAY_PUSH(search->known, search->known_count);
            memcpy(&known->anchor, buffer_bytes(&bytes) + at, sizeof known->anchor);
            known->owner = search->other_count;
        }
        ARRAY_PUSH(search->others, search->other_count)->name = heap_string(names.items[i]);
    }
    if (search->known)
        qsort(search->known, search->known_count, sizeof *search->known, by_hash);
}

/* Each step shifts the oldest of the last 64 bytes out of the hash. False at the end. */
static bool next_anchor(const uint8_t *bytes, uint64_t end, struct anchor *anchor)
{
    static uint64_t values[256];
    for (uint64_t i = 0, value = 1; !values[255]; i++) {
        value = value * 6364136223846793005U + 1442695040888963407U;
        values[i] = value ^ value >> 29;
    }
    uint64_t hash = 0, first = anchor->offset + ANCHOR_GAP_MIN;
    for (uint64_t at = first - 64; at < end; at++) {
        hash = hash * 2 + values[bytes[at]];
        if (hash >> (64 - ANCHOR_BITS) == 0 && at >= first) {
            *anchor = (struct anchor){hash, at};
            return true;
        }
    }
    return false;
}

static uint64_t count_same(const uint8_t *one, const uint8_t *other, uint64_t most)
{
    enum { STRIDE = 1024 };
    uint64_t count = 0;
    while (count + STRIDE <= most && memcmp(one + count, other + count, STRIDE) == 0)
        count += STRIDE;
    while (count < most && one[count] == other[count])
        count++;
    return count;
}

/* The stretch around an anchor that the other blob has too, going back no further than `floor`. */
static struct piece widen(struct search *search, const struct known_anchor *known, uint64_t at,
                          uint64_t floor)
{
    struct mapped *other = &search->others[known->owner];
    AUTO_CLOSE int file =
        other->bytes ? -1 : openat(search->blobs, other->name, O_RDONLY | O_CLOEXEC);
    uint64_t source = known->anchor.offset;
    if ((!other->bytes && !map(other, file)) || source >= other->size)
        return (struct piece){0};
    for (; at > floor && source > 0 && search->own.bytes[at - 1] == other->bytes[source - 1]; at--)
        source--;
    uint64_t most = MIN(search->own.size - at, other->size - source);
    return (struct piece){at, count_same(search->own.bytes + at, other->bytes + source, most),
                          known->owner, source};
}

static void find_stretches(struct search *search)
{
    uint64_t floor = 0;
    for (struct anchor at = {0}; next_anchor(search->own.bytes, search->own.size, &at);) {
        const struct known_anchor *known =
            bsearch(&at, search->known, search->known_count, sizeof *known, by_hash);
        struct piece piece = known ? widen(search, known, at.offset, floor) : (struct piece){0};
        if (piece.size < STRETCH_MIN)
            continue;
        *ARRAY_PUSH(search->found, search->found_count) = piece;
        search->others[piece.file].shared += piece.size;
        floor = piece.offset + piece.size;
        at.offset = MAX(at.offset, floor);
    }
}

static void add_own(struct likeness *likeness, const uint8_t *bytes, uint64_t start, uint64_t end)
{
    if (start < end)
        buffer_add(&likeness->pieces, &(struct piece){start, end - start, 0, start},
                   sizeof(struct piece));
    for (struct anchor at = {.offset = start}; next_anchor(bytes, end, &at);)
        buffer_add(&likeness->anchors, &at, sizeof at);
}

static void choose(struct search *search, struct likeness *likeness)
{
    uint64_t done = 0;
    string_list_add(&likeness->files, "");
    for (size_t i = 0; i < search->found_count; i++) {
        struct piece piece = search->found[i];
        struct mapped *other = &search->others[piece.file];
        if (!other->place && likeness->files.count <= OTHERS_MAX &&
            other->shared >= MAX(SHARED_MIN, other->taken / SHARED_PART_MIN)) {
            other->place = likeness->files.count;
            string_list_add(&likeness->files, other->name);
        }
        if (!(piece.file = other->place))
            continue;
        add_own(likeness, search->own.bytes, done, piece.offset);
        buffer_add(&likeness->pieces, &piece, sizeof piece);
        done = piece.offset + piece.size;
    }
    add_own(likeness, search->own.bytes, done, search->own.size);
}

bool likeness_find(struct likeness *likeness, int blobs, int blob, bool may_share)
{
    struct search search = {.blobs = blobs};
    if (!map(&search.own, blob))
        return false;
    if (may_share)
        load_anchors(&search);
    if (search.known)
        find_stretches(&search);
    choose(&search, likeness);
    *ARRAY_PUSH(search.others, search.other_count) = search.own;
    for (size_t i = 0; i < search.other_count; i++) {
        if (search.others[i].bytes)
            munmap((void *)search.others[i].bytes, search.others[i].size);
        free(search.others[i].name);
    }
    free(search.others);
    free(search.known);
    free(search.found);
    return true;
}

void likeness_free(struct likeness *likeness)
{
    string_list_free(&likeness->files);
    buffer_free(&likeness->pieces);
    buffer_free(&likeness->anchors);
}
