/* What the unit tests share. Write `cr_assert(a > b)`: Criterion 2.4's gt() passes on equal values.
 */
#pragma once

#include <criterion/criterion.h>
#include <stdint.h>
#include <string.h>

#include "lib/base/error.h"

#define assert_contains(text, part) cr_assert(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

/* Seeded, so that a failure comes back. A number from 0 to bound - 1. */
uint64_t random_below(uint64_t bound);
#define RANDOM_OF(...) \
    ((const char *[]){__VA_ARGS__})[random_below(COUNT_OF(((const char *[]){__VA_ARGS__})))]

/* As a suite's .init and .fini: each test works in a new, empty folder. */
void enter_scratch_folder(void);
void leave_scratch_folder(void);
/* Makes the folders above it too. */
void put_file(const char *path, const char *content);
/* Valid until the next call. */
const char *file_text(const char *path);
/* A file with no name that holds these bytes, to be read from its start. */
int memory_file(const void *bytes, size_t size);
