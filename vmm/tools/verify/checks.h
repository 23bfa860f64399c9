/* The comparisons that `cordon verify` has made, as the JSON array that it prints. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "lib/base/heap.h"

enum verdict { VERDICT_OK, VERDICT_WAIVED, VERDICT_DIFFERENT };

/* Where the next checks go, and what they are about. */
struct part {
    json_t *checks;
    const char *name;
};

void check_add(struct part part, const char *name, enum verdict verdict, const char *declared,
               const char *found);
void check_text(struct part part, const char *name, const char *declared, const char *found);
void check_number(struct part part, const char *name, uint64_t declared, uint64_t found);
/* In any order. Both lists are left sorted. */
void check_list(struct part part, const char *name, struct string_list *declared,
                struct string_list *found);
size_t checks_count(const json_t *checks, enum verdict verdict);

PRINTF_LIKE(2) void list_add_format(struct string_list *list, const char *format, ...);
/* A new string: the items with commas between them, or "none". */
char *list_text(const struct string_list *list);
