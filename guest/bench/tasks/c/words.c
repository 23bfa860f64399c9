/* Counts the words of its input, and says how often it met "marker": once, in this file. */
#include <stdio.h>

#include "table.h"

int main(void)
{
    static struct slot table[TABLE_SLOTS];
    for (char word[WORD_MAX]; scanf("%*[^a-z]") != EOF && scanf("%31[a-z]", word) == 1;) {
        struct slot *slot = table_find(table, word);
        if (!slot)
            return 1;
        slot->count++;
    }
    printf("counted %u\n", table_find(table, "mar"
                                             "ker")
                               ->count);
    return 0;
}
