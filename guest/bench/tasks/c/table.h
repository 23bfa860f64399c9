/* Counts strings, in an open-addressed table of a fixed size. */
#pragma once

enum { TABLE_SLOTS = 1024, WORD_MAX = 32 };

struct slot {
    char word[WORD_MAX];
    unsigned count;
};

/* The word's slot, which is claimed if the word is new. Null if the table is full. */
struct slot *table_find(struct slot *table, const char *word);
