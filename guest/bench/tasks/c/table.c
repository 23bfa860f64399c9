#include "table.h"

#include <string.h>

struct slot *table_find(struct slot *table, const char *word)
{
    unsigned hash = 0;
    for (const char *next = word; *next; next++)
        hash = hash * 31 + (unsigned char)*next;
    for (unsigned step = 0; step < TABLE_SLOTS; step++) {
        struct slot *slot = &table[(hash + step) % TABLE_SLOTS];
        if (!slot->word[0])
            memcpy(slot->word, word, strnlen(word, WORD_MAX - 1));
        if (strcmp(slot->word, word) == 0)
            return slot;
    }
    return NULL;
}
