/* A set of git's objects, each alone or at a path. It keeps 64 bits of each. */
#pragma once

#include <git2.h>
#include <stdbool.h>

struct marks {
    uint64_t *slots;
    size_t count, capacity;
};

#define AUTO_MARKS __attribute__((cleanup(marks_free)))

/* `path` is "" for the object alone. Returns whether it is new. */
bool marks_add(struct marks *marks, const git_oid *id, const char *path);
bool marks_have(const struct marks *marks, const git_oid *id);
void marks_free(struct marks *marks);
