#include "jailed/keys/marks.h"

#include <string.h>

#include "lib/base/heap.h"

/* An id is a hash already, and a path is stirred in as FNV-1a does. No key is 0. */
static uint64_t key_of(const git_oid *id, const char *path)
{
    uint64_t key;
    memcpy(&key, id->id, sizeof key);
    for (; *path; path++)
        key = (key ^ (uint8_t)*path) * UINT64_C(0x100000001b3);
    return key ?: 1;
}

static uint64_t *slot_for(const struct marks *marks, uint64_t key)
{
    size_t index = key % marks->capacity;
    while (marks->slots[index] && marks->slots[index] != key)
        index = (index + 1) % marks->capacity;
    return &marks->slots[index];
}

static void grow(struct marks *marks)
{
    AUTO_MARKS struct marks old = *marks;
    marks->capacity = 2 * old.capacity + 1021;
    marks->slots = heap_zeroed(marks->capacity * sizeof *marks->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i])
            *slot_for(marks, old.slots[i]) = old.slots[i];
}

bool marks_add(struct marks *marks, const git_oid *id, const char *path)
{
    if (2 * marks->count >= marks->capacity)
        grow(marks);
    uint64_t key = key_of(id, path), *slot = slot_for(marks, key);
    bool is_new = !*slot;
    *slot = key;
    marks->count += is_new;
    return is_new;
}

bool marks_have(const struct marks *marks, const git_oid *id)
{
    return marks->capacity > 0 && *slot_for(marks, key_of(id, ""));
}

void marks_free(struct marks *marks)
{
    free(marks->slots);
}
