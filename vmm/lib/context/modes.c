#include "lib/context/modes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static mode_t read_bits(const char **at, const char *letters, const mode_t *bits)
{
    mode_t sum = 0;
    for (const char *found; **at && (found = strchr(letters, **at)); ++*at)
        sum |= bits[found - letters];
    return sum;
}

static bool apply_clause(const char **at, mode_t *mode)
{
    mode_t who = read_bits(at, "ugoa", (const mode_t[]){04700, 02070, 01007, 07777}) ?: 07777;
    const char *first = *at;
    while (**at && strchr("+-=", **at)) {
        char sign = *(*at)++;
        mode_t searching = S_ISDIR(*mode) || *mode & 0111 ? 0111 : 0;
        mode_t bits =
            who & read_bits(at, "rwxXstugo",
                            (const mode_t[]){0444, 0222, 0111, searching, 06000, 01000,
                                             (*mode >> 6 & 7) * 0111, (*mode >> 3 & 7) * 0111,
                                             (*mode & 7) * 0111});
        *mode = sign == '-' ? *mode & ~bits : (sign == '=' ? *mode & ~who : *mode) | bits;
    }
    return *at > first;
}

bool mode_change(const char *change, mode_t *mode)
{
    if (!change[strspn(change, "01234567")]) {
        unsigned long bits = strtoul(change, NULL, 8);
        *mode = *change ? (*mode & S_IFMT) | (bits & 07777) : *mode;
        return bits <= 07777;
    }
    for (; apply_clause(&change, mode); change++)
        if (*change != ',')
            return !*change;
    return false;
}
