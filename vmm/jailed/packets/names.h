/* The addresses that are made up for names.
 *
 * A name's address is its hash, or the next free one after that, so it is nearly always the same in
 * every gateway. No address is ever given a second name: programs keep an address long after its
 * time to live. The table fills up instead. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NAME_SLOTS = 1 << 16, NAMES_MAX = 50000 };

struct names {
    char *slots[NAME_SLOTS];
    size_t count;
    bool uses_spare_range;
};

/* Whether it is of a range that names are given addresses from. */
bool names_own(const struct names *names, uint32_t address);
/* 0 if the name is new and the table is full. */
uint32_t names_address_for(struct names *names, const char *canonical);
/* NULL if no name has that address. */
const char *names_at(const struct names *names, uint32_t address);
void names_free(struct names *names);
